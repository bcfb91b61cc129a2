"""Approvals: asking a person, announcing it, and telling whether what they saw still holds."""

from deskfleet.approvals._prompt import (
    TAKEOVER,
    ApprovalAttachment,
    ApprovalPrompt,
    escape_invisible,
    read_attachment,
)
from deskfleet.approvals._proposal import ProposedAction
from deskfleet.approvals._row_values import RowCell, RowValues
from deskfleet.approvals._screen_diff import ScreenDiff, context_change
from deskfleet.approvals._service import ApprovalService, PendingApproval
from deskfleet.approvals._webhook import WebhookSender, signing_key

__all__ = [
    "TAKEOVER",
    "ApprovalAttachment",
    "ApprovalPrompt",
    "ApprovalService",
    "PendingApproval",
    "ProposedAction",
    "RowCell",
    "RowValues",
    "ScreenDiff",
    "WebhookSender",
    "context_change",
    "escape_invisible",
    "read_attachment",
    "signing_key",
]
