# Each alert has an entry in docs/reference/runbook.md, and a test in alerts.test.yml.
# Counters start from zero with each batch, so a rule on a total is a rule on one batch.
groups:
  - name: deskfleet
    rules:
      - alert: DeskfleetUnknownWrites
        expr: deskfleet_unknown_writes > 0
        labels: {severity: critical}
        annotations:
          summary: A write may have happened, and nothing has settled it.
          runbook: docs/reference/runbook.md#deskfleetunknownwrites

      - alert: DeskfleetRunsInError
        expr: >-
          sum without (status) (deskfleet_runs_total{status=~"error"})
          / (sum without (status) (deskfleet_runs_total{status!="queued"}) >= 5) > 0.1
        labels: {severity: critical}
        annotations:
          summary: Over a tenth of a batch's runs ended in error.
          runbook: docs/reference/runbook.md#deskfleetrunsinerror

      - alert: DeskfleetRunsFailing
        expr: >-
          sum without (status) (deskfleet_runs_total{status=~"failed|limit"})
          / (sum without (status) (deskfleet_runs_total{status!="queued"}) >= 5) > 0.25
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of a batch's runs failed or hit a limit.
          runbook: docs/reference/runbook.md#deskfleetrunsfailing

      - alert: DeskfleetQueueHeld
        expr: deskfleet_queue_holds > 0 and deskfleet_queue_depth > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A batch has work waiting and is held.
          runbook: docs/reference/runbook.md#deskfleetqueueheld

      - alert: DeskfleetApprovalWaiting
        expr: deskfleet_approvals_waiting > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Runs have been waiting for a person for five minutes.
          runbook: docs/reference/runbook.md#deskfleetapprovalwaiting

      - alert: DeskfleetSessionsExpiring
        expr: increase(deskfleet_session_expiries_total[1h]) > 10
        labels: {severity: warning}
        annotations:
          summary: Over ten sessions have ended in an hour, and each means a new sign-in.
          runbook: docs/reference/runbook.md#deskfleetsessionsexpiring

      - alert: DeskfleetDuplicateWritesStopped
        expr: deskfleet_duplicate_writes_stopped_total > 0
        labels: {severity: info}
        annotations:
          summary: The ledger kept a write from being repeated.
          runbook: docs/reference/runbook.md#deskfleetduplicatewritesstopped

      - alert: DeskfleetSpendingFast
        expr: increase(deskfleet_cost_usd_total[1h]) > 50
        labels: {severity: warning}
        annotations:
          summary: A runner has spent over 50 dollars in an hour.
          runbook: docs/reference/runbook.md#deskfleetspendingfast

      - alert: DeskfleetPriceUnknown
        expr: deskfleet_unpriced_requests_total > 0
        labels: {severity: warning}
        annotations:
          summary: A model has no price, so the cost shown is too low.
          runbook: docs/reference/runbook.md#deskfleetpriceunknown

      - alert: DeskfleetModelRetrying
        expr: increase(deskfleet_model_retries_total[10m]) > 20
        labels: {severity: warning}
        annotations:
          summary: The model's vendor is failing or limiting requests.
          runbook: docs/reference/runbook.md#deskfleetmodelretrying

      - alert: DeskfleetSlowStarts
        expr: histogram_quantile(0.95, rate(deskfleet_start_seconds_bucket[10m])) > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Runs take over 30 seconds to show their first frame.
          runbook: docs/reference/runbook.md#deskfleetslowstarts

      - alert: DeskfleetEventLoopLagging
        expr: deskfleet_event_loop_lag_seconds > 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The runner is overloaded or stuck.
          runbook: docs/reference/runbook.md#deskfleeteventlooplagging

      - alert: DeskfleetDiskLow
        expr: deskfleet_disk_free_bytes < 5e9
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Under 5 GB is free for evidence.
          runbook: docs/reference/runbook.md#deskfleetdisklow

      - alert: DeskfleetMonitoringFaults
        expr: deskfleet_monitoring_faults_total > 0
        labels: {severity: warning}
        annotations:
          summary: Monitoring has lost events or readings.
          runbook: docs/reference/runbook.md#deskfleetmonitoringfaults

      - alert: DeskfleetWorkerUnhealthy
        expr: deskfleet_worker_problem{kind!="batch"} > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A worker cannot take work, or not all of it.
          runbook: docs/reference/runbook.md#deskfleetworkerunhealthy

      - alert: DeskfleetWorkerGone
        expr: >-
          max_over_time(deskfleet_worker_slots[1h]) unless on (job, instance) deskfleet_worker_slots
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A worker has stopped answering.
          runbook: docs/reference/runbook.md#deskfleetworkergone

      - alert: DeskfleetFleetHeld
        expr: >-
          max by (job) (deskfleet_fleet_holds) > 0 and max by (job) (deskfleet_fleet_queue_depth) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Submitted tasks wait behind a hold.
          runbook: docs/reference/runbook.md#deskfleetfleetheld
