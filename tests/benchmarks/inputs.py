"""A click and a long text, each from the model's reply on, through the gate and the audit log."""

import asyncio
import random
import string
import time

from tests.benchmarks._gated import open_gated
from tests.benchmarks._measure import Measure, Series, Target
from tests.support.site import Site

_LENGTH = 1000
_PATIENCE = 60
_ROUNDED_OFF = 1
"""Milliseconds. `Date.now` and the X server's stamp each drop half of one, on average."""
_PAGE = """<!doctype html><body style="margin: 0">
<textarea style="width: 99vw; height: 95vh" spellcheck=false></textarea><script>
const tell = (path, what) => fetch(path, {method: "POST", body: JSON.stringify(what)});
const field = document.querySelector("textarea");
onmouseup = event => tell("/click", Date.now() - performance.now() + event.timeStamp);
field.oninput = () => {
    if (!field.value.endsWith("$")) return;
    tell("/text", {text: field.value, at: Date.now()});
    field.value = "";
};
</script>"""


def measures(folder, quick):
    return asyncio.run(_measure(folder, *((20, 1) if quick else (100, 7))))


async def _measure(folder, clicks, texts):
    site = Site({"/": _PAGE, "/click": "", "/text": ""})
    async with open_gated(folder, site) as run:
        return [*await _clicks(run, site, clicks), *await _texts(run, site, texts)]


async def _told(site, path, work):
    """When the work began, in the page's milliseconds, and what the page then reports."""
    count, began = len(site.received(path)) + 1, time.time() * 1000
    await work
    return began, (await asyncio.to_thread(site.wait_for, path, count, _PATIENCE)).json


async def _clicks(run, site, samples):
    """A release is stamped by the X server. No two clicks in a row are close enough to pair up."""
    ours, usual, usual_arrived = [], [], []
    for number in range(samples):
        x = 200 + number % 2 * 100
        began, released = await _told(site, "/click", run.turn({"action": "click", "at": [x, 300]}))
        ours.append(released + _ROUNDED_OFF - began)
        click = asyncio.ensure_future(run.usual.click(x, 500))
        began, released = await _told(site, "/click", click)
        usual.append(click.result().seconds * 1000)
        usual_arrived.append(released + _ROUNDED_OFF - began)
        await run.desktop.settle()
    name, target = "gated click", Target(1 / 10, relative=True)
    return [
        Measure(name, "ms", Series(ours), Series(usual, "xdotool, until it exits"), target),
        Measure(name, "ms", Series(ours), Series(usual_arrived, "xdotool, until X has it")),
    ]


async def _texts(run, site, samples):
    ways = {
        "ours": lambda text: run.turn({"action": "type", "text": text}),
        "usual": run.usual.type,
    }
    seconds, wrong = {way: [] for way in ways}, dict.fromkeys(ways, 0)
    for number in range(samples):
        text = _prose(number)
        for way, type_ in ways.items():
            began, read = await _told(site, "/text", type_(text))
            seconds[way].append((read["at"] - began) / 1000)
            wrong[way] += read["text"] != text
    name, label = f"{_LENGTH:,} characters", "xdotool"
    times = Series(seconds["ours"]), Series(seconds["usual"], label)
    faults = Series([wrong["ours"]]), Series([wrong["usual"]], label)
    return [
        Measure(name, "s", *times, Target(1 / 8, relative=True)),
        Measure(f"{name}: read back wrong", "texts", *faults, Target(0)),
    ]


def _prose(seed):
    """Mostly small letters, as in a sentence, and the `$` at which the page reports."""
    letters = string.ascii_lowercase * 6 + " " * 30 + string.ascii_uppercase + "0123456789.,!?-"
    return "".join(random.Random(seed).choices(letters, k=_LENGTH - 1)) + "$"
