"""Builds a run's replay from whatever is left of its evidence."""

import re
from pathlib import Path

from deskfleet.evidence import FRAMES_DIR, read_remarks, run_folder
from deskfleet.evidence.summary import RunSummary
from deskfleet.fleet.records import Folder, open_folder, read_events
from deskfleet.operations.unsettled_writes import current_reason, unsettled_writes
from deskfleet.report._replay_types import Replay, ReplayCheck
from deskfleet.report._timeline import TimelineBuilder
from deskfleet.settings import Settings
from deskfleet.store import Run, Store

_SHA256 = re.compile("[0-9a-f]{64}")


def build_replay(
    store: Store, settings: Settings, run: Run, folder: Folder | None = None
) -> Replay:
    """The run, step by step. Its log is read but not verified.

    Without a `folder`, the frames of a run on another host are fetched.
    """
    log = read_events(store, settings, run)  # before the fetch, so it names no later frame
    folder = folder or open_folder(store, settings, run)
    summary = RunSummary.from_log(log)
    timeline = TimelineBuilder(
        read_remarks(folder.path), lambda digest: bool(frame_path(settings.home, run, digest))
    )
    for event, time in log.entries:
        timeline.add(event, time)
    notices = [log.problem] if log.problem else []
    if timeline.missing_frames and folder.missing:
        notices.append(f"Its frames were not fetched. {folder.missing}")
    elif timeline.missing_frames:
        notices.append("Frames that the log names have expired, or were removed.")
    if run.login and summary.takeovers:
        notices.append("A person took over this login, so no later screen was stored.")
    unsettled = unsettled_writes(store, run)
    return Replay(
        run=run.id,
        task=run.task,
        batch=run.batch,
        status=run.status,
        reason=current_reason(run, unsettled),
        doubts=unsettled,
        answer=run.answer,
        model=summary.model,
        cost_usd=run.cost_usd,
        seconds=round(run.ended - run.started, 3) if run.started and run.ended else None,
        first=timeline.frames[0] if timeline.frames else None,
        last=timeline.frames[-1] if timeline.frames else None,
        opening=timeline.steps[0],
        steps=timeline.steps[1:],
        checks=[ReplayCheck(check.number, check.kind, check.outcome) for check in summary.checks],
        sessions=list(summary.sessions.values()),
        notices=notices,
    )


def frame_path(home: Path, run: Run, digest: str) -> Path | None:
    """A frame's file, if it is on this disk. `digest` is untrusted, and can name no other file."""
    path = run_folder(home, run.batch, run.id) / FRAMES_DIR / f"{digest}.png"
    return path if _SHA256.fullmatch(digest) and path.is_file() else None
