# The settings of every test home in the emulated host, which is tens of times slower.
timeouts:
  boot: 300
  start: 600
  action: 180
  settle: 30
  quiet: 1
  lease: 120
  teardown: 120
  check: 120
