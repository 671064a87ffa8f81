rule_files: [rules.yml]
evaluation_interval: 15s
tests:
  - name: a healthy mast raises nothing
    interval: 15s
    input_series:
      - {series: 'up{job="irwatch", instance="m"}', values: 1+0x60}
      - {series: 'irwatch_heartbeats_total{instance="m"}', values: 0+15x60}
      - {series: 'irwatch_delivery_up{instance="m"}', values: 1+0x60}
      - {series: 'irwatch_camera_up{camera="north"}', values: 1+0x20 0 1+0x40}
      - {series: 'irwatch_frames_total{camera="north"}', values: 0+370x60}
      - {series: 'irwatch_frames_dropped_total{camera="north"}', values: 0+5x60}
      - {series: 'irwatch_output_up{output="mqtt"}', values: 1+0x60}
      - {series: 'irwatch_output_behind_messages{output="mqtt"}', values: 1+0x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[15m])', eval_time: 15m, exp_samples: []}

  - name: each fault raises its alert
    interval: 15s
    input_series:
      - {series: 'up{job="irwatch", instance="gone"}', values: 0+0x60}
      - {series: 'irwatch_heartbeats_total{instance="hung"}', values: 9+0x60}
      - {series: 'irwatch_delivery_up{instance="full"}', values: 0+0x60}
      - {series: 'irwatch_camera_up{camera="north"}', values: 0+0x60}
      - {series: 'irwatch_frames_total{camera="south"}', values: 0+200x60}
      - {series: 'irwatch_frames_dropped_total{camera="south"}', values: 0+175x60}
      - {series: 'irwatch_output_up{output="cot"}', values: 0+0x60}
      - {series: 'irwatch_output_behind_messages{output="webhook"}', values: 0+15x60}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="IrwatchNoHeartbeat", instance="gone"}', value: 1}
          - {labels: '{alertname="IrwatchNoHeartbeat", instance="hung"}', value: 1}
          - {labels: '{alertname="IrwatchJournalFailing", instance="full"}', value: 1}
          - {labels: '{alertname="IrwatchCameraDown", camera="north"}', value: 1}
          - {labels: '{alertname="IrwatchFramesDropped", camera="south"}', value: 1}
          - {labels: '{alertname="IrwatchOutputBehind", output="cot"}', value: 1}
          - {labels: '{alertname="IrwatchOutputBehind", output="webhook"}', value: 1}

  - name: so does a Prometheus that scrapes no irwatch
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: [{labels: '{alertname="IrwatchNoHeartbeat"}', value: 1}]
