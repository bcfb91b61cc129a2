# Host settings, at their defaults. deskfleet reads config.yaml in DESKFLEET_HOME.

# debian_mirror: http://mirror.example/debian   # for image builds; unset is mmdebstrap's own
# ssh_config: /etc/deskfleet/ssh_config         # for `hosts`; unset is what ssh reads

# upstream_proxy:                        # for tasks, checks and the webhook; HTTPS_PROXY is not read
#   url: http://proxy.corp.example:3128
#   credentials_env: PROXY_CREDENTIALS   # the variable that holds user:password
#   direct: ["*.corp.example"]           # reached without it
# authorities: [/etc/deskfleet/company-ca.pem]   # trusted by this host and by its guests

snapshots: true   # false boots every microVM, so that none shares memory with another

timeouts:        # seconds; raise them on a slow or crowded host
  boot: 60       # from asking for a sandbox until its desktop is up
  start: 45      # for the task's page or program to paint
  action: 30     # for the guest's answer, beyond the time that the action takes
  settle: 5      # the longest wait for the screen to come to rest
  quiet: 0.1     # how long the screen must stay unchanged to be at rest
  lease: 30      # a keeper destroys its sandbox when the runner is silent for this long
  teardown: 30   # for a keeper to report that everything is gone
  check: 30      # for one check
  late_commit: 30   # for an unanswered write to show up, before its batch ends
  model: 300     # for one request to a model
  poll: 0.2      # between two looks of `run` at its queue and for orders to stop
  held: 900      # without a terminal, a held batch ends after this long; also its wait for a lost database
  database: 30   # for a database that is busy, or restarting
  takeover: 300  # a run ends if the person who took it over sends no input for this long

outage:               # seconds; how a batch waits for a site or a vendor that is down
  first_pause: 5      # before one task tries again; each pause is twice the last
  longest_pause: 120
  patience: 1800      # a longer outage holds the batch; with 0, tasks end as errors

admission:                 # when one more sandbox may start beside others
  cpu_overcommit: 8        # virtual CPUs for each real one
  memory_overcommit: 1.5   # memory promised to guests, as a multiple of the host's
  spare_memory_mib: 512    # must stay available beyond the new guest's memory
  spare_disk_mib: 256      # with less than this free, nothing starts

pool:            # sandboxes that are prepared for queued tasks
  size: 2        # the most for one runner or worker; 0 turns it off
  max_age: 600   # seconds after which a spare is replaced

anthropic_platform: api   # or bedrock, or vertex
model_retries: 5          # after a fault; rate limits are not counted
retention_days: 7         # for frames, prompts, rows, answers and remarks

fleet:                    # for `submit` and `worker`; docs/reference/fleet.md explains the times
  cut_off: 75             # a worker that cannot reach both servers stops its sandboxes
  lease: 120              # a silent worker's tasks go to others
  heartbeat: 120          # Temporal's heartbeat timeout
  window: 100             # tasks of one batch that are offered to workers at once
  history_events: 2000    # a longer workflow continues as a new one

temporal:
  # address: temporal.example:7233   # or DESKFLEET_TEMPORAL_ADDRESS
  namespace: default
  task_queue: deskfleet
  # tls:
  #   ca: /etc/deskfleet/ca.pem
  #   cert: /etc/deskfleet/worker.pem
  #   key: /etc/deskfleet/worker.key
  #   server_name: temporal.example  # if the address has another
  # api_key_env: TEMPORAL_API_KEY

# webhook:                # announces requests for approval, and batches that end or are held
#   url: https://hooks.example/deskfleet
#   secret_env: DESKFLEET_WEBHOOK_SECRET

# prices:                 # US dollars for a million tokens; they win over the built-in ones
#   my-model: {input: 2, output: 10, cache_read: 0.1, cache_write: 2.5, cache_write_long: 4}
