"""Jobs: manifests that are published under a name, to be run on rows that others supply."""

from deskfleet.jobs._errors import BadRequest, Busy, Conflict, JobRemoved, Refusal, TooManyRows
from deskfleet.jobs._local import LocalJobBatches
from deskfleet.jobs._publish import JobOptions, publish
from deskfleet.jobs._rows import load_rows, posted_rows
from deskfleet.jobs._start import JobRequest, JobStarter, Started
from deskfleet.jobs._webhook import delivering_results

__all__ = [
    "BadRequest",
    "Busy",
    "Conflict",
    "JobOptions",
    "JobRemoved",
    "JobRequest",
    "JobStarter",
    "LocalJobBatches",
    "Refusal",
    "Started",
    "TooManyRows",
    "delivering_results",
    "load_rows",
    "posted_rows",
    "publish",
]
