"""`--log-format json`: stderr as one JSON object a line, with each run's milestones."""

import io
import json
import logging
import re
import sys
import threading
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TextIO

from deskfleet.evidence import to_record
from deskfleet.evidence.events import (
    ApprovalEvent,
    AuditEvent,
    EndEvent,
    LoginEvent,
    RetryEvent,
    StartEvent,
    TakeoverEvent,
    WriteEvent,
)

_ANSI_STYLE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_LOGGED_KEYS: dict[type, tuple[str, ...]] = {
    StartEvent: ("provider", "model"),
    ApprovalEvent: ("id", "step", "phase", "by"),
    TakeoverEvent: ("step", "phase", "by"),
    WriteEvent: ("name", "phase", "duplicate"),
    LoginEvent: ("name", "account", "phase"),
    RetryEvent: ("seconds",),
    EndEvent: ("status", "steps", "refusals", "tokens", "cost_usd", "driver"),
}
"""All that is logged of the audit events. None of it can hold what was typed or shown."""

_event_log = logging.getLogger("deskfleet.events")


def log_as_json() -> None:
    """Turn all later progress, warnings and tracebacks on stderr into JSON objects."""
    if not isinstance(sys.stderr, _JsonLines):
        sys.stderr = lines = _JsonLines(sys.stderr)
        logging.basicConfig(format="%(message)s", handlers=[_JsonHandler(lines)], force=True)
        _event_log.setLevel(logging.INFO)


class EventLogger:
    """Logs one run's milestones, each with the ids that a log collector can search by."""

    def __init__(self) -> None:
        self._ids: dict[str, str] = {}

    def add(self, event: AuditEvent) -> None:
        if isinstance(event, StartEvent):
            self._ids = {"batch": event.batch, "run": event.run, "task": event.task}
        if keys := _LOGGED_KEYS.get(type(event)):
            record = to_record(event)
            logged = {key: record[key] for key in keys if key in record}
            extra = {"facts": {"event": event.event, **self._ids, **logged}}
            _event_log.info("%s: %s", self._ids.get("task"), event.event, extra=extra)


class _JsonLines(io.TextIOBase):
    """Stands in for stderr, and wraps each line of text in an object. It is never a terminal."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._partial_line = ""
        self._lock = threading.RLock()

    def write(self, text: str) -> int:
        with self._lock:
            *lines, self._partial_line = (self._partial_line + text).split("\n")
            for line in filter(None, (_ANSI_STYLE.sub("", line).strip() for line in lines)):
                self.write_object(_level_of(line), line, {})
        return len(text)

    def write_object(self, level: str, message: str, facts: Mapping[str, object]) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        line = json.dumps({"time": now, "level": level, "message": message, **facts})
        with self._lock:
            self._stream.write(line + "\n")
            self._stream.flush()


class _JsonHandler(logging.Handler):
    """Writes each logging record as one object, even a traceback of many lines."""

    def __init__(self, lines: _JsonLines) -> None:
        super().__init__()
        self._lines = lines

    def emit(self, record: logging.LogRecord) -> None:
        try:
            facts = getattr(record, "facts", {})
            self._lines.write_object(record.levelname.lower(), self.format(record), facts)
        except Exception:
            self.handleError(record)


def _level_of(line: str) -> str:
    return {"Error": "error", "Warning": "warning"}.get(line.partition(": ")[0], "info")
