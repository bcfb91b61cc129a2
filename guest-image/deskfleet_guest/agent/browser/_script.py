"""Running a model's script in the page's own world, for a bounded time."""

from deskfleet_guest.agent._errors import Failed
from deskfleet_guest.agent._loop import Deadline, Timeouts
from deskfleet_guest.agent.browser._console import shown, thrown
from deskfleet_guest.agent.browser._pipe import Json
from deskfleet_guest.agent.browser._target import Target
from deskfleet_guest.agent.browser._words import dialog_advice
from deskfleet_guest.protocol import MAX_REPORT

_CUT = f"\n(The value is cut at {MAX_REPORT:,} characters.)"
_NEEDS_A_FUNCTION = "SyntaxError: Illegal return statement"
"""With no stack after it, the script as a whole did not compile, so none of it has run."""

_AS_TEXT = f"""async function () {{
    const value = await this;
    const plain = (_, item) =>
        item instanceof Element ? item.outerHTML
        : item instanceof Node ? item.textContent
        : item instanceof Map || item instanceof Set || item instanceof NodeList
            || item instanceof HTMLCollection ? [...item]
        : item instanceof Error || item instanceof RegExp
            || ["bigint", "function", "symbol"].includes(typeof item) ? String(item) : item;
    let text = plain("", value);
    try {{
        if (typeof text != "string") text = JSON.stringify(text, plain);
    }} catch {{
        text = `${{Object.prototype.toString.call(value)}}, which cannot be written as JSON`;
    }}
    return String(text).slice(0, {2 * MAX_REPORT + 2});
}}"""


def run_script(tab: Target, code: str, timeouts: Timeouts) -> str:
    """Its value is that of its last expression, or what it returns. It may use `await`."""
    run = _Run(tab, timeouts)
    try:
        reply = run.evaluate(code)
        if "exceptionDetails" in reply and thrown(reply["exceptionDetails"]) == _NEEDS_A_FUNCTION:
            reply = run.evaluate(f"(async () => {{{code}\n}})()")
        if "exceptionDetails" not in reply and reply["result"]["type"] in ("object", "function"):
            reply = run.as_text(reply)
    except _Asking:
        return f"The script is waiting, and its value is lost. {dialog_advice(tab.dialog or '')}"
    if "exceptionDetails" in reply:
        raise Failed(f"The script threw {thrown(reply['exceptionDetails'])[:2000]}")
    text = shown(reply["result"])
    return text if len(text) <= MAX_REPORT else text[: MAX_REPORT - len(_CUT)] + _CUT


def interrupt(tab: Target, deadline: Deadline) -> bool:
    """End the script that keeps the page from answering. False if none does."""
    if tab.blocked or tab.command(deadline.within(deadline.left / 2), "Page.getFrameTree"):
        return False
    tab.pipe.send(tab.session, "Runtime.terminateExecution")
    tab.command(deadline, "Runtime.evaluate", expression="0")  # ended instead, if it came too late
    return True


class _Asking(Exception):
    """The script has opened a dialog."""


class _Run:
    """Not through `Target.ask`, for which a promise that never settles would be a hung page."""

    def __init__(self, tab: Target, timeouts: Timeouts) -> None:
        self._tab = tab
        self._timeouts = timeouts
        self._seconds = min(2 * timeouts.settle, timeouts.action)
        self._deadline = Deadline(self._seconds)

    def evaluate(self, code: str) -> Json:
        return self._ask("Runtime.evaluate", expression=code, replMode=True, objectGroup="agent")

    def as_text(self, reply: Json) -> Json:
        if not (handle := reply["result"].get("objectId")):
            return reply
        return self._ask("Runtime.callFunctionOn", objectId=handle, functionDeclaration=_AS_TEXT)

    def _ask(self, method: str, **params: object) -> Json:
        tab = self._tab
        replies: list[Json] = []
        tab.pipe.send(tab.session, method, replies.append, awaitPromise=True, **params)
        tab.pipe.wait(lambda: replies or tab.blocked, self._deadline)
        if replies and "result" in replies[0]:
            return dict(replies[0]["result"])
        if tab.dialog is not None:
            raise _Asking
        if replies or tab.gone:
            raise Failed("The script's value is lost, since the page was left or has crashed.")
        is_leaving = tab.loading and tab.arrived_at is None  # and so silent, though not busy
        ended = not is_leaving and interrupt(tab, Deadline(self._timeouts.settle / 2))
        fate = "was ended" if ended else "is no longer waited for, though it may still go on"
        raise Failed(f"The script did not finish within {self._seconds:g} s, and {fate}.")
