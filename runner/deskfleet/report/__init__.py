"""What happened, for people: a run's replay, and a batch's report."""

from deskfleet.report._replay import frame_path, replay_of
from deskfleet.report._steps import Replay

__all__ = ["Replay", "frame_path", "replay_of"]
