"""Corrects rows of an ended batch in place, unless that could enter a record twice."""

from deskfleet.scheduler.corrections._edits import CellChange, CellEdit, EditedTask, edit_cells
from deskfleet.scheduler.corrections._plan import plan_corrections, why_not_correctable
from deskfleet.scheduler.corrections._workbook import edit_by_workbook

__all__ = [
    "CellChange",
    "CellEdit",
    "EditedTask",
    "edit_by_workbook",
    "edit_cells",
    "plan_corrections",
    "why_not_correctable",
]
