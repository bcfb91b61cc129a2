"""The scheduler: which task runs when. `deskfleet run` and the fleet's workers share every rule.

| Rule                                                   | Module         |
|--------------------------------------------------------|----------------|
| The next task, its claim, its named lock, pauses       | `dispatcher`   |
| Whether the host has room for it                       | `admission`    |
| Running it; kills, the deadline, retries               | `batch_runner` |
| The budget, the deadline's message, the pause timeout  | `limits`       |
| Pausing a batch whose tasks keep failing               | `breaker`      |
| Backing off while a site or a vendor is down           | `outage`       |
| A login's own run, and its two tries                   | `sign_in`      |
| Records that arrive after their run                    | `late_commits` |

`local` drives these on one host, and `deskfleet.fleet.worker` drives them from Temporal. Modules
are imported by name, so that a command which only prints `results` loads nothing else.
"""
