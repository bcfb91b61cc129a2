"""Tells the model and the audit log what the browser blocks, or shows outside the page."""

from collections.abc import Callable
from dataclasses import replace

from deskfleet.agent._note_queue import NoteQueue
from deskfleet.evidence import Recorder
from deskfleet.evidence.events import BrowserEvent
from deskfleet.manifest import Task
from deskfleet.policy import Gate
from deskfleet.providers import provider_of
from deskfleet.screen import Notice, Prompt, ScreenContext, note_for
from deskfleet.util.quoting import quoted

_MAX_LOGGED = 200
"""Events in one run's log, which a page could otherwise fill."""
_MAX_REPEATS, _MAX_IN_A_TURN = 3, 10
_UNLOGGED = ("menu", "printing", "open_program")
"""Routine, or logged as a notice too."""
_IN_BROWSER_STATE = ("downloaded", "download_failed")

_TOOLBAR_NOTE = (
    "The keys go to the browser's address bar or to one of its panels, and not to the page. "
    "Escape or a click in the page leaves it."
)
_NOT_ENABLED = (
    "The operator has not allowed uploads, which takes `upload` in `policy.enable`. "
    "Escape cancels the request."
)
_NO_INPUTS = "The task has no files in `inputs`. Escape cancels the request."
_BY_UPLOAD = "Upload {count} of {names} to the element that you clicked, or cancel with Escape."
_BY_TYPING = (
    "No dialog is shown. Type {count} of the names {names}{separator} and press Enter, or cancel "
    "with Escape."
)


class BrowserNotes:
    """Logs each notice and prompt once. A prompt is told to the model for as long as it stays."""

    def __init__(self, task: Task, recorder: Recorder, scrub: Callable[[str], str]) -> None:
        self._task = task
        self._recorder = recorder
        self._scrub = scrub
        self._last_number = self._logged = 0
        self.prompt: Prompt | None = None
        self._untold = NoteQueue(_MAX_REPEATS)

    def on_observation(self, step: int, context: ScreenContext) -> None:
        for notice in context.notices:
            if notice.number > self._last_number:
                self._last_number = notice.number
                self._log(step, notice)
                if self._task.interface != "browser" or notice.kind not in _IN_BROWSER_STATE:
                    self._untold.add(self._note(notice))
        if context.prompt and context.prompt != self.prompt:
            self._log(step, context.prompt)
        self.prompt = context.prompt

    def take(self, context: ScreenContext) -> list[str]:
        """The notes for a turn that begins on this screen."""
        notes = self._untold.take(_MAX_IN_A_TURN)
        if (prompt := context.prompt) and prompt.kind == "file_chooser":
            notes.append(f"{self._note(prompt)} {self._how_to_choose(prompt)}")
        elif prompt:
            notes.append(self._note(prompt))
        elif self._task.interface == "browser" and _is_typing_in_toolbar(context):
            notes.append(_TOOLBAR_NOTE)
        return notes

    def _note(self, item: Notice | Prompt) -> str:
        return note_for(replace(item, subject=self._scrub(item.subject)))

    def _how_to_choose(self, chooser: Prompt) -> str:
        task, several = self._task, chooser.subject == "multiple"
        if "upload" in Gate(task.policy).always_denied():
            return _NOT_ENABLED
        if not task.inputs:
            return _NO_INPUTS
        has_upload = task.interface == "browser" or provider_of(task).operator_written
        return (_BY_UPLOAD if has_upload else _BY_TYPING).format(
            count="one or more" if several else "one",
            names=", ".join(quoted(name) for name in task.inputs),
            separator=", with / between them," * several,
        )

    def _log(self, step: int, item: Notice | Prompt) -> None:
        if (
            item.kind not in _UNLOGGED
            and self._logged < _MAX_LOGGED
            and not self._recorder.is_private
        ):
            self._logged += 1
            self._recorder.record(BrowserEvent(step=step, kind=item.kind, subject=item.subject))


def _is_typing_in_toolbar(context: ScreenContext) -> bool:
    page, focus = context.page, context.focus
    on_web = page is not None and page.url.startswith("http") and not page.loading
    return on_web and not context.modal and focus is not None and focus.role == "toolbar"
