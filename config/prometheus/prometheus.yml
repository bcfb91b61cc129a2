# Scrapes `deskfleet run --metrics 9477` and `deskfleet worker --metrics 9477`. See docs/reference/monitoring.md.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: deskfleet
    static_configs:
      # One port for each batch that can run at the same time. A target is down between batches.
      # Add each worker, which is always up.
      - targets: ["127.0.0.1:9477"]

  # The last batch's final figures, through node_exporter's textfile collector.
  - job_name: deskfleet-final
    static_configs:
      - targets: ["127.0.0.1:9100"]
    metric_relabel_configs:
      - {source_labels: [__name__], regex: "deskfleet_.*", action: keep}
