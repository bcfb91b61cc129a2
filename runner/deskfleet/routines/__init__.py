"""Routines: steps that are learnt from a model's verified runs, and replayed for the other rows.

An attempt with an `AttemptContext.tracer` records a `Trace`, and `learn` makes a routine's text
from traces. `_routine` reads that text, `_plan` fills in a row, and `_replay` plays it as a
conversation. `BatchRoutines` decides which runs teach and which replay.
"""

from deskfleet.routines._batch import BatchRoutines, Planner, may_teach, open_routines
from deskfleet.routines._files import (
    RoutineFiles,
    choose_routines,
    read_routine_files,
    routines_to_learn,
    routines_to_play,
)
from deskfleet.routines._saving import (
    difference,
    finish_routine,
    finish_routines,
    has_changed,
    save_routine,
    why_not_learnt,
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
    "RoutineFiles",
    "Trace",
    "choose_routines",
    "difference",
    "finish_routine",
    "finish_routines",
    "has_changed",
    "learn",
    "may_teach",
    "open_routines",
    "read_routine_files",
    "routines_to_learn",
    "routines_to_play",
    "save_routine",
    "why_not_learnt",
]
