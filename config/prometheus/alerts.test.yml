# promtool test rules alerts.test.yml
# In each case the instance `bad` must fire, and `good` must not.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'deskfleet_unknown_writes{instance="bad"}', values: 1+0x30}
      - {series: 'deskfleet_unknown_writes{instance="good"}', values: 0+0x30}
    alert_rule_test:
      - alertname: DeskfleetUnknownWrites
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: A write may have happened, and nothing has settled it.
              runbook: docs/reference/runbook.md#deskfleetunknownwrites

  - interval: 1m
    input_series:
      - {series: 'deskfleet_runs_total{instance="bad", status="error"}', values: 4+0x30}
      - {series: 'deskfleet_runs_total{instance="bad", status="verified"}', values: 6+0x30}
      - {series: 'deskfleet_runs_total{instance="good", status="error"}', values: 1+0x30}
      - {series: 'deskfleet_runs_total{instance="good", status="verified"}', values: 19+0x30}
    alert_rule_test:
      - alertname: DeskfleetRunsInError
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: Over a tenth of a batch's runs ended in error.
              runbook: docs/reference/runbook.md#deskfleetrunsinerror

  - interval: 1m
    input_series:
      - {series: 'deskfleet_runs_total{instance="bad", status="failed"}', values: 4+0x30}
      - {series: 'deskfleet_runs_total{instance="bad", status="verified"}', values: 6+0x30}
      - {series: 'deskfleet_runs_total{instance="good", status="failed"}', values: 1+0x30}
      - {series: 'deskfleet_runs_total{instance="good", status="verified"}', values: 19+0x30}
    alert_rule_test:
      - alertname: DeskfleetRunsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Over a quarter of a batch's runs failed or hit a limit.
              runbook: docs/reference/runbook.md#deskfleetrunsfailing

  - interval: 1m
    input_series:
      - {series: 'deskfleet_queue_holds{instance="bad"}', values: 1+0x30}
      - {series: 'deskfleet_queue_depth{instance="bad"}', values: 3+0x30}
      - {series: 'deskfleet_queue_holds{instance="good"}', values: 1+0x30}
      - {series: 'deskfleet_queue_depth{instance="good"}', values: 0+0x30}
    alert_rule_test:
      - alertname: DeskfleetQueueHeld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: A batch has work waiting and is held.
              runbook: docs/reference/runbook.md#deskfleetqueueheld

  - interval: 1m
    input_series:
      - {series: 'deskfleet_approvals_waiting{instance="bad"}', values: 1+0x30}
      - {series: 'deskfleet_approvals_waiting{instance="good"}', values: 1 1 1 0+0x27}
    alert_rule_test:
      - alertname: DeskfleetApprovalWaiting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Runs have been waiting for a person for five minutes.
              runbook: docs/reference/runbook.md#deskfleetapprovalwaiting

  - interval: 1m
    input_series:
      - {series: 'deskfleet_session_expiries_total{instance="bad"}', values: 0+1x30}
      - {series: 'deskfleet_session_expiries_total{instance="good"}', values: 0 0 1+0x28}
    alert_rule_test:
      - alertname: DeskfleetSessionsExpiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Over ten sessions have ended in an hour, and each means a new sign-in.
              runbook: docs/reference/runbook.md#deskfleetsessionsexpiring

  - interval: 1m
    input_series:
      - {series: 'deskfleet_duplicate_writes_stopped_total{instance="bad"}', values: 1+0x30}
      - {series: 'deskfleet_duplicate_writes_stopped_total{instance="good"}', values: 0+0x30}
    alert_rule_test:
      - alertname: DeskfleetDuplicateWritesStopped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: info}
            exp_annotations:
              summary: The ledger kept a write from being repeated.
              runbook: docs/reference/runbook.md#deskfleetduplicatewritesstopped

  - interval: 1m
    input_series:
      - {series: 'deskfleet_cost_usd_total{instance="bad"}', values: 0+5x30}
      - {series: 'deskfleet_cost_usd_total{instance="good"}', values: 0+0.1x30}
    alert_rule_test:
      - alertname: DeskfleetSpendingFast
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: A runner has spent over 50 dollars in an hour.
              runbook: docs/reference/runbook.md#deskfleetspendingfast

  - interval: 1m
    input_series:
      - {series: 'deskfleet_unpriced_requests_total{instance="bad"}', values: 1+0x30}
      - {series: 'deskfleet_unpriced_requests_total{instance="good"}', values: 0+0x30}
    alert_rule_test:
      - alertname: DeskfleetPriceUnknown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: A model has no price, so the cost shown is too low.
              runbook: docs/reference/runbook.md#deskfleetpriceunknown

  - interval: 1m
    input_series:
      - {series: 'deskfleet_model_retries_total{instance="bad"}', values: 0+5x30}
      - {series: 'deskfleet_model_retries_total{instance="good"}', values: 0+1x30}
    alert_rule_test:
      - alertname: DeskfleetModelRetrying
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: The model's vendor is failing or limiting requests.
              runbook: docs/reference/runbook.md#deskfleetmodelretrying

  - interval: 1m
    input_series:
      - {series: 'deskfleet_start_seconds_bucket{instance="bad", le="30.0"}', values: 0+0x30}
      - {series: 'deskfleet_start_seconds_bucket{instance="bad", le="60.0"}', values: 0+5x30}
      - {series: 'deskfleet_start_seconds_bucket{instance="bad", le="+Inf"}', values: 0+5x30}
      - {series: 'deskfleet_start_seconds_bucket{instance="good", le="30.0"}', values: 0+5x30}
      - {series: 'deskfleet_start_seconds_bucket{instance="good", le="60.0"}', values: 0+5x30}
      - {series: 'deskfleet_start_seconds_bucket{instance="good", le="+Inf"}', values: 0+5x30}
    alert_rule_test:
      - alertname: DeskfleetSlowStarts
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Runs take over 30 seconds to show their first frame.
              runbook: docs/reference/runbook.md#deskfleetslowstarts

  - interval: 1m
    input_series:
      - {series: 'deskfleet_event_loop_lag_seconds{instance="bad"}', values: 3+0x30}
      - {series: 'deskfleet_event_loop_lag_seconds{instance="good"}', values: 0.01+0x30}
    alert_rule_test:
      - alertname: DeskfleetEventLoopLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: The runner is overloaded or stuck.
              runbook: docs/reference/runbook.md#deskfleeteventlooplagging

  - interval: 1m
    input_series:
      - {series: 'deskfleet_disk_free_bytes{instance="bad"}', values: 1000000000+0x30}
      - {series: 'deskfleet_disk_free_bytes{instance="good"}', values: 50000000000+0x30}
    alert_rule_test:
      - alertname: DeskfleetDiskLow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: Under 5 GB is free for evidence.
              runbook: docs/reference/runbook.md#deskfleetdisklow

  - interval: 1m
    input_series:
      - {series: 'deskfleet_monitoring_faults_total{instance="bad"}', values: 1+0x30}
      - {series: 'deskfleet_monitoring_faults_total{instance="good"}', values: 0+0x30}
    alert_rule_test:
      - alertname: DeskfleetMonitoringFaults
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Monitoring has lost events or readings.
              runbook: docs/reference/runbook.md#deskfleetmonitoringfaults

  - interval: 1m
    input_series:
      - {series: 'deskfleet_worker_problem{instance="bad",kind="version"}', values: 1+0x30}
      - {series: 'deskfleet_worker_problem{instance="good",kind="version"}', values: 0+0x30}
      - {series: 'deskfleet_worker_problem{instance="good",kind="batch"}', values: 1+0x30}
    alert_rule_test:
      - alertname: DeskfleetWorkerUnhealthy
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, kind: version, severity: critical}
            exp_annotations:
              summary: A worker cannot take work, or not all of it.
              runbook: docs/reference/runbook.md#deskfleetworkerunhealthy

  - interval: 1m
    input_series:
      - {series: 'deskfleet_worker_slots{instance="bad"}', values: 4 4 4 stale}
      - {series: 'deskfleet_worker_slots{instance="good"}', values: 4+0x30}
    alert_rule_test:
      - alertname: DeskfleetWorkerGone
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: A worker has stopped answering.
              runbook: docs/reference/runbook.md#deskfleetworkergone

  - interval: 1m
    input_series:
      - {series: 'deskfleet_fleet_holds{job="bad"}', values: 1+0x30}
      - {series: 'deskfleet_fleet_queue_depth{job="bad"}', values: 9+0x30}
      - {series: 'deskfleet_fleet_holds{job="good"}', values: 0+0x30}
      - {series: 'deskfleet_fleet_queue_depth{job="good"}', values: 9+0x30}
    alert_rule_test:
      - alertname: DeskfleetFleetHeld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: bad, severity: warning}
            exp_annotations:
              summary: Submitted tasks wait behind a hold.
              runbook: docs/reference/runbook.md#deskfleetfleetheld
