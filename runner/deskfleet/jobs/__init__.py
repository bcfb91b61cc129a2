"""Jobs: manifests that are published under a name, to be run on rows that others supply."""

from deskfleet.jobs._publish import publish
from deskfleet.jobs._rows import TooManyRows, load_rows, posted_rows
from deskfleet.jobs._start import AlreadyRun, Busy, JobRequest, JobStarter, KeyReused, Started
from deskfleet.jobs._webhook import delivering_results

__all__ = [
    "AlreadyRun",
    "Busy",
    "JobRequest",
    "JobStarter",
    "KeyReused",
    "Started",
    "TooManyRows",
    "delivering_results",
    "load_rows",
    "posted_rows",
    "publish",
]
