"""Routines: steps that are learnt from a model's verified runs, and replayed for the other rows.

An attempt with an `AttemptContext.tracer` records a `Trace`, and `learn` makes a routine's text
from traces. `_routine` reads that text, `_plan` fills in a row, and `_replay` plays it as a
conversation. `BatchRoutines` decides which runs teach and which replay.
"""

from deskfleet.routines._batch import BatchRoutines, Planner, may_teach, open_routines
from deskfleet.routines._files import (
    RoutineFile,
    RoutineFiles,
    back_up,
    difference,
    has_changed,
    read_routine_files,
    routines_to_learn,
    routines_to_play,
    save_routine,
)
from deskfleet.routines._trace import Trace
from deskfleet.routines._values import NotCovered
from deskfleet.routines.learning import Learnt, NotLearnt, learn

__all__ = [
    "BatchRoutines",
    "Learnt",
    "NotCovered",
    "NotLearnt",
    "Planner",
    "RoutineFile",
    "RoutineFiles",
    "Trace",
    "back_up",
    "difference",
    "has_changed",
    "learn",
    "may_teach",
    "open_routines",
    "read_routine_files",
    "routines_to_learn",
    "routines_to_play",
    "save_routine",
]
