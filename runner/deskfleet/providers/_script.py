"""The `script` provider: it plays the turns that a task lists, through the usual gate and log."""

from collections.abc import Iterable, Iterator, Sequence

from deskfleet.actions import (
    Action,
    Click,
    Fill,
    Input,
    Key,
    PageInput,
    Upload,
    before_click_on,
    locator_of,
)
from deskfleet.manifest import ScriptTurn
from deskfleet.providers._base import ActionResult, ConversationConfig, Provider, Turn, TurnInput
from deskfleet.util.quoting import quoted


class ScriptConversation:
    """Plays listed turns in order, and then finishes.

    A script cannot see the screen, so after a failed action at a point it plays on. If it could
    not act on an element that it names it is `stuck`, and so saves no half-filled form.
    """

    def __init__(self, turns: Iterable[ScriptTurn]) -> None:
        self._turns = enumerate(_leave_suggestions_to_steps(list(turns)), 1)
        self._number, self._turn = 0, ScriptTurn()
        self._warning = ""
        """The errors that the page showed last. They may have gone by the time a step fails."""

    async def next(self, turn_input: TurnInput) -> Turn:
        for result in turn_input.results:
            if result.change and result.change.errors:
                errors = ", ".join(quoted(e) for e in result.change.errors)
                warning = f" After turn {self._number}, the page warned: {errors}."
                self._warning = "" if result.is_error else warning  # whose message has them
        missed = _missed_element(self._turn.actions, turn_input.results)
        if missed and not self._turn.optional:
            return Turn("stuck", text=f"turn {self._number}, {missed}{self._warning}")
        self._number, self._turn = next(self._turns, (0, ScriptTurn()))
        return Turn("act" if self._turn.actions else "done", self._turn.actions, self._turn.say)

    async def close(self) -> None:
        """A script holds nothing open."""


class ScriptProvider(Provider):
    """The `script` provider, which plays listed turns. It needs no key, and costs nothing."""

    operator_written = True

    def open_conversation(self, config: ConversationConfig) -> ScriptConversation:
        return ScriptConversation(config.task.model.turns)


def _leave_suggestions_to_steps(turns: Sequence[ScriptTurn]) -> Iterator[ScriptTurn]:
    """The turns, in which a fill chooses nothing if the next input picks one of its suggestions."""
    inputs = [a for turn in turns for a in turn.actions if isinstance(a, Input | PageInput)]
    following = iter([*inputs[1:], None])
    for turn in turns:
        actions = tuple(
            leaving_suggestions_to(action, next(following))
            if isinstance(action, Input | PageInput)
            else action
            for action in turn.actions
        )
        yield turn.model_copy(update={"actions": actions})


def leaving_suggestions_to(action: Action, following: Action | None) -> Action:
    """The action, which as a fill chooses nothing if the following one picks a suggestion.

    Only the page can tell whether a name is a suggestion's, so the guest is given that.
    """
    if not isinstance(action, Fill):
        return action
    element = following.element if isinstance(following, Click) else None
    is_arrow = isinstance(following, Key) and following.keys in (("Down",), ("Up",))
    if is_arrow or (element and element.role == "option" and not element.name):
        return action.model_copy(update={"choose": False})
    if element and element.name and element.role not in ("button", "checkbox", "radio", "tab"):
        return before_click_on(action, element.name)
    return action


def _missed_element(actions: Sequence[Action], results: Sequence[ActionResult]) -> str | None:
    """What failed and why, if that kept the turn from acting on an element that it names."""
    for index, result in enumerate(results):
        if result.is_error and any(map(_is_essential, actions[index:])):
            failed = f"{actions[index].action} {element_name(actions[index])}".rstrip()
            return f"{failed}: {result.message}"
    return None


def _is_essential(action: Action) -> bool:
    """Whether a form would be saved incomplete without it."""
    return locator_of(action) is not None or isinstance(action, Upload)


def element_name(action: Action) -> str:
    """The action's element in words, or nothing if it names none."""
    if (element := locator_of(action)) is None:
        return ""
    words = [element.role] if element.role else []
    for key, text in element.model_dump(exclude_none=True, exclude={"role", "nth"}).items():
        shown = text[0] if isinstance(text, tuple) and len(text) == 1 else text
        words += [key] * (key != "name") + [quoted(shown)]
    return " ".join(words)
