"""The short timers that a page sets in answer to an input, as a search box does before it asks.

The DevTools protocol reports timers only in a trace or by pausing the page. So this is the one
script that runs in the page's own world. It hands every call on as it came, and a page that
tampers with it can only make looks at itself early, or as late as any spinner can.
"""

from contextlib import suppress

from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent.browser._pipe import CannotTell
from deskfleet_guest.agent.browser._target import Target

AS_INPUT = "deskfleetinput"
"""The event within which the agent fills a field, so that the page's timers count as an input's."""

_WATCH = """const deskfleetTimerIsPending = window === top && (() => {
    const LONGEST_MS = 1000, SLACK_MS = 50;
    const INPUTS = `keydown keypress keyup input change submit
        pointerdown pointerup mousedown mouseup click dblclick AS_INPUT`.split(/\\s+/);
    const {apply} = Reflect, now = performance.now.bind(performance);
    const later = setTimeout.bind(window);
    const events = new Set(), pending = new Set(), callbacks = new Set();
    let inputAt = 0;

    const inputIsBeingHandled = () => {
        events.forEach(event => event.eventPhase || events.delete(event));
        return events.size > 0;
    };
    const noteInput = event => {
        if (!event.isTrusted && event.type != "AS_INPUT") return;
        if (!inputIsBeingHandled()) inputAt = now();
        events.add(event);
    };
    const noteTimer = (id, callback, delay) => {
        if (typeof delay != "number" || delay > LONGEST_MS) return;
        // Some debouncers set their timer again from its own callback.
        const renewed = callbacks.has(callback) && now() + delay < inputAt + LONGEST_MS + SLACK_MS;
        if (!renewed && !inputIsBeingHandled()) return;
        pending.add(id);
        callbacks.add(callback);
        later(() => {  // runs just after the page's, however late that is
            pending.delete(id);
            if (!pending.size) callbacks.clear();
        }, delay);
    };
    const watch = (name, note) => window[name] = new Proxy(window[name], {
        apply(original, self, args) {
            const result = apply(original, self, args);
            note(result, args[0], args[1]);
            return result;
        },
    });

    for (const type of INPUTS) addEventListener(type, noteInput, {capture: true, passive: true});
    watch("setTimeout", noteTimer);
    watch("clearTimeout", (_, id) => pending.delete(id));
    return () => pending.size > 0;
})()""".replace("AS_INPUT", AS_INPUT)


def watch_timers(tab: Target) -> None:
    method = "Page.addScriptToEvaluateOnNewDocument"
    tab.pipe.send(tab.session, method, source=_WATCH, runImmediately=True)


def timer_is_pending(tab: Target, deadline: Deadline) -> bool:
    with suppress(CannotTell):
        question = "deskfleetTimerIsPending()"
        reply = tab.ask(deadline, "Runtime.evaluate", expression=question, silent=True)
        return reply["result"].get("value") is True
    return False
