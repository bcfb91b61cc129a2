"""Reports: each row's outcome, a batch's results in every format, and a run's replay."""

from deskfleet.report._replay import build_replay, frame_path
from deskfleet.report._replay_types import Replay
from deskfleet.report._row_types import RowResult
from deskfleet.report._rows import file_rows, format_cost, row_results
from deskfleet.report._write import DEFAULT_REPLAY_COUNT, write_report
from deskfleet.report._xlsx import write_xlsx
from deskfleet.report._zip import save_zip, write_zip

__all__ = [
    "DEFAULT_REPLAY_COUNT",
    "Replay",
    "RowResult",
    "build_replay",
    "file_rows",
    "format_cost",
    "frame_path",
    "row_results",
    "save_zip",
    "write_report",
    "write_xlsx",
    "write_zip",
]
