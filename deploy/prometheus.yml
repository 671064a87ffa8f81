global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  - job_name: irwatch  # the rules and the dashboard know it by this name
    static_configs:
      - targets: ["127.0.0.1:9780"]
    # Beyond loopback, add: authorization: {credentials_file: /path/to/token}
