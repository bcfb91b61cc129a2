"""From a YAML manifest and its row files to complete, checked tasks."""

from deskfleet.manifest._answer import schema_problem
from deskfleet.manifest._batch import BatchSpec, BreakerSpec
from deskfleet.manifest._checks import (
    MAYBE_MORE,
    Absent,
    AnswerCheck,
    Check,
    CommandCheck,
    Count,
    FileCheck,
    HttpCheck,
    PageCheck,
)
from deskfleet.manifest._choice import chosen_tasks
from deskfleet.manifest._commands import HostCommand
from deskfleet.manifest._egress import EgressSpec, UnsafeRequest
from deskfleet.manifest._evidence import EvidenceSpec
from deskfleet.manifest._image import ImageSpec
from deskfleet.manifest._limits import Limits, Shape, Spending
from deskfleet.manifest._load import Manifest, load_manifest
from deskfleet.manifest._model import ModelSpec
from deskfleet.manifest._origin import Origin
from deskfleet.manifest._policy import PolicySpec, Rule
from deskfleet.manifest._policy_file import load_policy
from deskfleet.manifest._proofs import Proof, means_of
from deskfleet.manifest._retry import Retry
from deskfleet.manifest._rows import fold
from deskfleet.manifest._script import ScriptTurn
from deskfleet.manifest._secrets import Secret, placeholder
from deskfleet.manifest._task import Task
from deskfleet.manifest._writes import Match, Rejected, Write

__all__ = [
    "MAYBE_MORE",
    "Absent",
    "AnswerCheck",
    "BatchSpec",
    "BreakerSpec",
    "Check",
    "CommandCheck",
    "Count",
    "EgressSpec",
    "EvidenceSpec",
    "FileCheck",
    "HostCommand",
    "HttpCheck",
    "ImageSpec",
    "Limits",
    "Manifest",
    "Match",
    "ModelSpec",
    "Origin",
    "PageCheck",
    "PolicySpec",
    "Proof",
    "Rejected",
    "Retry",
    "Rule",
    "ScriptTurn",
    "Secret",
    "Shape",
    "Spending",
    "Task",
    "UnsafeRequest",
    "Write",
    "chosen_tasks",
    "fold",
    "load_manifest",
    "load_policy",
    "means_of",
    "placeholder",
    "schema_problem",
]
