"""From a YAML manifest and its row files to complete, checked tasks."""

from deskfleet.manifest._answer import schema_problem
from deskfleet.manifest._batch import BatchSpec
from deskfleet.manifest._checks import Check, HttpCheck
from deskfleet.manifest._egress import EgressSpec
from deskfleet.manifest._image import ImageSpec
from deskfleet.manifest._limits import Limits, Shape, Spending
from deskfleet.manifest._load import Manifest, load_manifest
from deskfleet.manifest._model import ModelSpec, ScriptTurn
from deskfleet.manifest._policy import PolicySpec, Rule
from deskfleet.manifest._task import Task

__all__ = [
    "BatchSpec",
    "Check",
    "EgressSpec",
    "HttpCheck",
    "ImageSpec",
    "Limits",
    "Manifest",
    "ModelSpec",
    "PolicySpec",
    "Rule",
    "ScriptTurn",
    "Shape",
    "Spending",
    "Task",
    "load_manifest",
    "schema_problem",
]
