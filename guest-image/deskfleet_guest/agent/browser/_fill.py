"""Filling a field, and reading back what the page has kept."""

import json
from contextlib import suppress

from deskfleet_guest.agent._errors import Failed
from deskfleet_guest.agent.browser import _fill_scripts as scripts
from deskfleet_guest.agent.browser._describe import Element
from deskfleet_guest.agent.browser._front import NEXT_FRAME
from deskfleet_guest.agent.browser._masks import means_the_same
from deskfleet_guest.agent.browser._pipe import CannotTell, Json
from deskfleet_guest.agent.browser._refs import Held
from deskfleet_guest.agent.browser._words import dialog_advice, quoted

_PROBLEMS = {
    "no field": "is not a field, a list or a checkbox. Click it instead.",
    "file": "takes files, which have to be uploaded.",
    "disabled": "is disabled.",
    "read-only": "is read-only.",
    "needs truth": "takes true or false.",
    "needs text": "takes text, and not true or false.",
    "radio": "is a radio button, which is cleared only by choosing another.",
    "no option": "has no such option. Its options include {}.",
    "option disabled": "has that option, but it is disabled.",
    "one line": "takes one line, and the value has a line break.",
    "too long": "takes at most {} characters.",
    "too short": "takes at least {} characters.",
    "range": "takes a number from {}.",
    "format": "takes a value such as {}.",
}
_EXAMPLES = {
    "number": "1234.5",
    "date": "2031-12-24",
    "time": "18:30",
    "datetime-local": "2031-12-24T18:30",
    "month": "2031-12",
    "week": "2031-W52",
    "color": "#3366cc",
    "email": "ann@example.com",
    "url": "https://example.com/",
}
_DETAIL_LENGTH = 2000


def option(node: Held, value: str | bool) -> Element | None:
    label = node.call(scripts.OPTION, value)
    return None if label is None else Element("option", label, None, password=False)


def fill(node: Held, ref: str, value: str | bool) -> str:
    tab, deadline = node.view.target.tab, node.view.deadline
    was_password = plan_of(node, ref, value)["password"]
    tab.bring_to_front(deadline)
    node.call(scripts.FOCUS)
    tab.evaluate(deadline, NEXT_FRAME)  # in which an editor hears of the selection
    if node.call(scripts.READ) is None:
        raise Failed(f"The page replaced {ref} when it got the focus. Read the page again.")
    plan = plan_of(node, ref, value)  # a handler of the focus may have changed the field
    try:
        result = _set(node, value, plan["wanted"])
    except CannotTell:
        if tab.dialog is None:
            raise Failed(f"The page stopped answering as {ref} was filled. Look at it.") from None
        return f"Filled {ref}, but could not read it back. {dialog_advice(tab.dialog)}"
    if result is None:
        raise Failed(f"The page took the focus away from {ref}, so nothing was entered.")
    with suppress(CannotTell):  # the change may have led to another page
        tab.evaluate(deadline, NEXT_FRAME)
        result = node.call(scripts.READ) or result
    report = f"Filled {ref}."
    if (kept := result["kept"]) != plan["wanted"]:
        password = was_password or plan["password"]
        held = quoted(kept) if isinstance(kept, str) else json.dumps(kept)
        if password or plan["kind"] != "text" or not means_the_same(plan["wanted"], kept):
            held = "something else" if password else held
            raise Failed(f"The page did not keep the value as given: {ref} now holds {held}.")
        report = f"Filled {ref}, which the page wrote as {held}."
    lost_focus = plan["kind"] in ("text", "editor") and not result["focused"]
    return f"{report}{' The page has moved the focus elsewhere.' * lost_focus}"


def plan_of(node: Held, ref: str, value: str | bool) -> Json:
    plan: Json = node.call(scripts.PLAN, value)
    if problem := plan.get("problem"):
        detail = plan["detail"][:_DETAIL_LENGTH]
        raise Failed(f"{ref} {_PROBLEMS[problem].format(_EXAMPLES.get(detail, detail))}")
    return plan


def _set(node: Held, value: str | bool, wanted: str | bool) -> Json | None:
    """As a user's gesture, or the page could not warn of unsaved changes when it is left."""
    result: Json | None = node.view.ask(
        "Runtime.callFunctionOn",
        objectId=node.handle,
        functionDeclaration=scripts.SET,
        arguments=[{"value": value}, {"value": wanted}],
        returnByValue=True,
        userGesture=True,
    )["result"].get("value")
    return result
