groups:
  - name: irwatch
    rules:
      - alert: IrwatchNoHeartbeat
        expr: up{job="irwatch"} == 0 or rate(irwatch_heartbeats_total[1m]) == 0 or absent(up{job="irwatch"})
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: irwatch {{ $labels.instance }} is silent, so no alert does not mean a clear sky
      - alert: IrwatchCameraDown
        expr: irwatch_camera_up == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: Camera {{ $labels.camera }} is not being watched
      - alert: IrwatchJournalFailing
        expr: irwatch_delivery_up == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: irwatch {{ $labels.instance }} cannot write its journal
      - alert: IrwatchFramesDropped
        expr: rate(irwatch_frames_dropped_total[5m])
          / (rate(irwatch_frames_dropped_total[5m]) + rate(irwatch_frames_total[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Camera {{ $labels.camera }} loses over a tenth of its frames
      - alert: IrwatchOutputBehind
        expr: irwatch_output_behind_messages > 10 or irwatch_output_up == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Alerts are not reaching {{ $labels.output }}
