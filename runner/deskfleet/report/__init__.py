"""What happened, for people: a run's replay, and a batch's report."""

from deskfleet.report._replay import frame_path, replay_of
from deskfleet.report._steps import Replay
from deskfleet.report._write import REPLAYS, write_report

__all__ = ["REPLAYS", "Replay", "frame_path", "replay_of", "write_report"]
