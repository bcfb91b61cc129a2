"""Validates an action, finds its target, and reads what the gate needs to know about it.

Nothing here changes the guest. A target that cannot be found raises ActionFailed.
"""

from collections.abc import Collection
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

from deskfleet.actions import (
    Action,
    Click,
    CloseTab,
    Fill,
    InvalidAction,
    Locator,
    Move,
    PageInput,
    PageRead,
    Point,
    Read,
    ScrollTo,
    SwitchTab,
    Upload,
    check_on_screen,
    locator_of,
)
from deskfleet.manifest import Task
from deskfleet.manifest.spec.values import declared_values
from deskfleet.policy import acts_at_pointer, points_touched
from deskfleet.providers import InvalidRequest, provider_of
from deskfleet.sandbox.desktop import ActionFailed, DesktopClient
from deskfleet.screen import Element, ScreenContext

GUEST_INPUTS_DIR = PurePosixPath("/home/desk/Documents")
_CONTROL_ROLES = {"button", "link", "checkbox", "radio", "textbox", "combobox", "tab", "menuitem"}


class AimedAction(NamedTuple):
    """An action as it is aimed, with the screen's context at that place."""

    action: Action
    context: ScreenContext


def validate(
    request: Action | InvalidRequest,
    task: Task,
    always_denied: Collection[str],
    *,
    by_routine: bool = False,
) -> Action | InvalidRequest:
    """The action that a request asks for, or why this task cannot run it whatever its policy."""
    if isinstance(request, InvalidRequest):
        return request
    try:
        check_on_screen(request, task.screen)
        _check_interface(request, task, by_routine or provider_of(task).operator_written)
        if isinstance(request, Upload) and request.action not in always_denied:
            return _with_guest_paths(request, task.inputs)
    except InvalidAction as error:
        return InvalidRequest(str(error))
    return request


def _check_interface(action: Action, task: Task, is_operators: bool) -> None:
    """A script, routine or program is the operator's, so it may use pages under any interface."""
    if isinstance(action, Upload) and not action.element:  # names typed into a file chooser
        return
    if isinstance(action, Read) and not is_operators:
        raise InvalidAction("only a script or a program can read a value into the result")
    if isinstance(action, Read) and declared_values(task).get(action.into) == "record":
        raise InvalidAction(f"`{action.into}` is the name of a captured value; choose another")
    on_page = isinstance(action, PageInput | PageRead) or locator_of(action)
    if on_page and task.interface == "desktop" and not is_operators:
        raise InvalidAction("this task has only the screen, the keyboard and the mouse")


def _with_guest_paths(action: Upload, inputs: Collection[str]) -> Upload:
    """Accepts only an input file's name or exact path, so no other file can be uploaded."""
    paths = {
        known: str(GUEST_INPUTS_DIR / name)
        for name in inputs
        for known in (name, str(GUEST_INPUTS_DIR / name))
    }
    if any(file not in paths for file in action.files):
        names = ", ".join(inputs) or "it has none"
        raise InvalidAction(f"only the task's input files can be uploaded: {names}")
    return action.model_copy(update={"files": tuple(paths[file] for file in action.files)})


async def is_active_tab(desktop: DesktopClient, tab: str) -> bool:
    return any(each.id == tab and each.active for each in (await desktop.pages.state()).tabs)


async def resolve_ref(desktop: DesktopClient, action: Action) -> Action:
    """The action with the ref of the element that its role and name identify."""
    if (locator := locator_of(action)) is None or locator.ref:
        return action
    ref = await desktop.reader.resolve_locator(
        locator, field=isinstance(action, Fill), value=isinstance(action, Read)
    )
    return action.model_copy(update={"element": locator.model_copy(update={"ref": ref})})


async def resolve_point(desktop: DesktopClient, action: Action) -> Action | None:
    """The action with its element's point, once that can take input. None if it is out of view."""
    if not (isinstance(action, Click | Move | Fill) and (ref := _ref_of(action))):
        return action
    if (point := (await desktop.pages.wait_actionable(ref)).point) is None:
        return None
    if isinstance(action, Fill):
        if action.plain and await desktop.pages.takes_plain_value(ref):
            return action.model_copy(update={"value": action.plain})
        return action
    return action.model_copy(update={"at" if isinstance(action, Click) else "to": point})


async def read_context(desktop: DesktopClient, action: Action) -> ScreenContext:
    """The window, the page, the focus, and the elements that the action would touch."""
    pointer = (await desktop.context()).pointer if acts_at_pointer(action) else Point(0, 0)
    context = await desktop.context(points_touched(action, pointer))
    if isinstance(action, SwitchTab | CloseTab):
        urls = {tab.id: tab.url for tab in (await desktop.pages.state()).tabs}
        if action.tab not in urls:
            raise ActionFailed(f"there is no {action.tab}; the tabs are: {', '.join(urls)}")
        return replace(context, tab_url=urls[action.tab])
    if isinstance(action, Fill | Upload | ScrollTo) and (ref := _ref_of(action)):
        targets: list[Element] = [await desktop.pages.describe(ref)]
        if isinstance(action, Fill) and (option := await desktop.pages.option(ref, action.value)):
            targets.append(option)
        return replace(context, focus=targets[0], targets=tuple(targets))
    if isinstance(action, Click | Move) and (ref := _ref_of(action)) and context.targets:
        hit = await _with_whole_element_text(desktop, ref, context.targets[0])
        return replace(context, targets=(_as_option(hit, action.element),))
    return context


def _as_option(hit: Element | None, named: Locator | None) -> Element | None:
    """An item of a custom list is judged as an option with its label, whatever it is made of."""
    if not (hit and named and named.role == "option" and named.name):
        return hit
    if hit.role == "option" and named.name.lower() in (hit.name.lower(), hit.shown.lower()):
        return hit
    other = "" if hit.name == named.name or hit.role == "listbox" else hit.name
    return replace(hit, role="option", name=named.name, shown=other)


async def _with_whole_element_text(
    desktop: DesktopClient, ref: str, hit: Element | None
) -> Element | None:
    """Gives the element under a point the text of the whole element that the action names.

    A point does not tell where a `div` that listens for clicks ends, but its ref does.
    """
    if hit is None or hit.role in _CONTROL_ROLES or hit.shown:
        return hit
    whole = await desktop.pages.describe(ref)
    return hit if (shown := whole.shown or whole.name) == hit.name else replace(hit, shown=shown)


async def read_context_or_unknown(desktop: DesktopClient, action: Action) -> ScreenContext:
    """Like `read_context`, but the target is unknown if the element or the tab has gone."""
    try:
        if isinstance(action, Click | Move) and (ref := _ref_of(action)):
            await desktop.pages.describe(ref)  # a look-alike at the same point will not do
        return await read_context(desktop, action)
    except ActionFailed:
        return replace(await desktop.context(), targets=(None,))


def _ref_of(action: Action) -> str | None:
    locator = locator_of(action)
    return locator.ref if locator else None
