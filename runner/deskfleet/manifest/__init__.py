"""Manifests: from a YAML file and its row files to complete, validated tasks.

`spec` defines the keys, `parse` reads the YAML and fills in `${column}`, and `rows` reads the row
files. `load_manifest` joins them.
"""

from deskfleet.manifest._jobs import JobColumn, JobShape, describe_job, rebuild_tasks
from deskfleet.manifest._load import Manifest, load_manifest, load_selected
from deskfleet.manifest._provenance import Proof, Provenance, SourceRow, proof_kinds
from deskfleet.manifest._source_rows import dump_rows, load_rows
from deskfleet.manifest.parse.errors import RowProblem, RowsError
from deskfleet.manifest.parse.policy_file import load_policy
from deskfleet.manifest.parse.row_source import RowFile
from deskfleet.manifest.rows import normalise_column
from deskfleet.manifest.spec.answer import answer_schema_error
from deskfleet.manifest.spec.batch import BatchSpec, BreakerSpec
from deskfleet.manifest.spec.checks import (
    MORE_ITEMS,
    Absent,
    AnswerCheck,
    Check,
    CommandCheck,
    Count,
    FileCheck,
    HttpCheck,
    PageCheck,
)
from deskfleet.manifest.spec.commands import HostCommand
from deskfleet.manifest.spec.egress import EgressSpec, RequestRule
from deskfleet.manifest.spec.image import ImageSpec
from deskfleet.manifest.spec.limits import Limits, Resources, RetrySpec, SpendLimits
from deskfleet.manifest.spec.login import NO_PROMPT, Account, Login
from deskfleet.manifest.spec.model import ModelSpec, ScriptTurn
from deskfleet.manifest.spec.policy import PolicySpec, Rule
from deskfleet.manifest.spec.regional import RegionalSettings
from deskfleet.manifest.spec.routine import RoutineRow, RoutineUse
from deskfleet.manifest.spec.secrets import Secret, placeholder
from deskfleet.manifest.spec.task import EvidenceSpec, Task, logins_of, with_sign_ins
from deskfleet.manifest.spec.writes import RejectionSpec, Write, WriteMatch

__all__ = [
    "MORE_ITEMS",
    "NO_PROMPT",
    "Absent",
    "Account",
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
    "JobColumn",
    "JobShape",
    "Limits",
    "Login",
    "Manifest",
    "ModelSpec",
    "PageCheck",
    "PolicySpec",
    "Proof",
    "Provenance",
    "RegionalSettings",
    "RejectionSpec",
    "RequestRule",
    "Resources",
    "RetrySpec",
    "RoutineRow",
    "RoutineUse",
    "RowFile",
    "RowProblem",
    "RowsError",
    "Rule",
    "ScriptTurn",
    "Secret",
    "SourceRow",
    "SpendLimits",
    "Task",
    "Write",
    "WriteMatch",
    "answer_schema_error",
    "describe_job",
    "dump_rows",
    "load_manifest",
    "load_policy",
    "load_rows",
    "load_selected",
    "logins_of",
    "normalise_column",
    "placeholder",
    "proof_kinds",
    "rebuild_tasks",
    "with_sign_ins",
]
