"""A stand-in model that does the back office's tasks from its prompt and its tools' results alone.

It looks at whatever page it is given, so it can take over from a routine at any step.
"""

import json
import re
from contextlib import contextmanager
from datetime import datetime

from PIL import Image, ImageChops

from tests.routines.office import colour_of
from tests.standins.anthropic import AnthropicStandIn, call
from tests.standins.anthropic_browser import ScriptedModel, browse
from tests.standins.anthropic_rules import walk
from tests.support.outline import Outline, click, fill, read

_MAX_TURNS = 14
_TASKS = (
    r"Give customer (?P<code>\S+) the office number (?P<office>.+) and the mobile number "
    r"(?P<mobile>.+?)\. Start at (?P<start>\S+)",
    r"Enter order (?P<reference>\S+) on the terms (?P<terms>.+), due (?P<due>\S+)\. "
    r"Urgent: (?P<urgent>\w+)\. Start at (?P<start>\S+)",
    r"Sign in as (?P<user>\w+) with (?P<password>\S+) at (?P<start>\S+)",
)
_CONTROL = re.compile(r'^\d+\. \w+ "(.*?)"(.*) at \((\d+), (\d+)\)$', re.MULTILINE)


@contextmanager
def clerk(*, wanders=False):
    """The API that it answers at. With `wanders`, it first looks into Reports and comes back."""

    def play(seen):
        task = _Task(seen)
        by_reference = any("browser" in tool.get("type", "") for tool in seen.sent.body["tools"])
        return (_by_reference if by_reference else _by_pointer)(task, seen, wanders)

    model = ScriptedModel(play)
    with AnthropicStandIn(model) as api:
        yield api
    assert not model.failures, model.failures[0]
    assert not api.violations, api.violations


class _Task:
    """What the prompt asks for."""

    code = reference = user = None

    def __init__(self, seen):
        blocks = walk(seen.sent.body["messages"][:1])
        prompt = "\n".join(block["text"] for block in blocks if block["type"] == "text")
        vars(self).update(next(filter(None, (re.search(t, prompt) for t in _TASKS))).groupdict())
        self.lines = [json.loads(line) for line in re.findall(r'\{.*"product".*\}', prompt)]

    @property
    def us_date(self):
        return f"{datetime.strptime(self.due, '%d.%m.%Y'):%m/%d/%Y}"


def _by_reference(task, seen, wanders):
    calls, saves = [], 0
    for _ in range(_MAX_TURNS):
        seen = yield [*calls, read(filter="all")]
        if seen.errors:  # so the reading did not run
            seen = yield read(filter="all")
        page = Outline(seen.results[-1])
        title = next((line.name for line in page.all("heading")), "")
        if title == "Saved" or (task.user and title == "Customers"):
            return "Done."
        if onward := page.all("button", "Got it") or page.all("link", "Continue"):
            calls = [click(onward[0])]
        elif wanders:
            calls, wanders = [click(page.one("link", "Reports"))], False
        elif title == "Reports":
            calls = [browse("navigate", url="back")]
        elif title == "Sign in":
            calls = _fills(page, User=task.user, Password=task.password)
            calls.append(click(page.one("button", "Sign in")))
        elif title == "Customers" and page.one("textbox", "Code").value != task.code:
            calls = [*_fills(page, Code=task.code), click(page.one("button", "Search"))]
        elif title == "Customers":
            if not (links := _after(page, lambda line: line.name == task.code, "link")):
                return f"There is no customer {task.code}, so I changed nothing."
            calls = [click(links[0])]
        elif title == "Customer" and task.code in (line.name for line in page.lines):
            calls = [click(page.one("link", "Edit"))]
        elif title == "Edit customer" and f"{task.code}, " in page.words:
            calls, saves = [*_phones(task, page), *_save(page)], saves + 1
        elif title == "New order":
            calls, is_whole = _order(task, page)
            calls, saves = calls + (_save(page) if is_whole else []), saves + is_whole
        else:
            calls = [browse("navigate", url=task.start)]
        if saves > 3:
            break
    return "I could not save it."


def _fills(page, **values):
    return [fill(page.one(None, name), value) for name, value in values.items()]


def _after(page, is_mark, role):
    """The elements with this role after the first line that is the mark."""
    at = next((n for n, line in enumerate(page.lines) if is_mark(line)), len(page.lines))
    return [line for line in page.lines[at:] if line.role == role]


def _phones(task, page):
    """Each field is known by the hint that follows it."""
    for field, hint in zip(page.lines, page.lines[1:], strict=False):
        if kind := re.fullmatch(r"The (office|mobile) number", hint.name):
            yield fill(field, getattr(task, kind[1]))


def _order(task, page):
    """The calls that fill in what is not yet right, and whether the form is then whole."""
    wanted = [(page.one("textbox", "Reference"), task.reference)]
    wanted += [
        (page.one("combobox", "Terms"), task.terms),
        (page.one("textbox", "Due"), task.us_date),
    ]
    cells = page.all("textbox", "")
    values = [line[key] for line in task.lines for key in ("product", "qty")]
    wanted += zip(cells, values, strict=False)
    calls = [fill(field, value) for field, value in wanted if field.value != value]
    urgent = page.one("checkbox", "Urgent")
    calls += [click(urgent)] * (("checked" in urgent.detail) != (task.urgent == "yes"))
    is_whole = len(cells) >= len(values)
    return calls + [click(page.one("button", "Add line"))] * (not is_whole), is_whole


def _save(page):
    boxes = [box for box in page.all("checkbox", "Checked by me") if "checked" not in box.detail]
    button = page.all("button", "Save") or page.all("button", "Submit changes")
    return [*map(click, boxes), click(button[0])]


class _Screen:
    """The controls in view: from the list that `hybrid` gives, or else by their colours."""

    def __init__(self, seen):
        self._listed = _CONTROL.findall(seen.text.rpartition("Controls of the web page")[2])
        self._picture = seen.pictures[-1].convert("RGB")

    def shows(self, title):
        return bool(self._box(f"{title} page"))

    def click(self, name, *, last=False):
        """On the first control with this name or column, or on the last."""
        listed = [c for c in self._listed if c[0] == name or f'column="{name}"' in c[1]]
        if listed:
            return call("left_click", coordinate=[int(n) for n in listed[-last][2:]])
        left, top, right, bottom = self._box(name)
        return call("left_click", coordinate=[(left + right) // 2, bottom - 8 if last else top + 8])

    def _box(self, name):
        plain = Image.new("RGB", self._picture.size, colour_of(name))
        red, green, blue = ImageChops.difference(self._picture, plain).split()
        apart = ImageChops.lighter(ImageChops.lighter(red, green), blue)
        return apart.point(lambda level: 255 * (level == 0)).getbbox()


def _by_pointer(task, seen, wanders):
    """It knows the pages as they are without drift, and starts again from any other state."""

    def look(*calls):
        seen = yield [*calls, call("screenshot")]
        assert not seen.errors, seen.errors
        return _Screen(seen)

    def typing(text):
        return call("type", text=text)

    def replacing(text):
        return call("key", text="ctrl+a"), typing(text)

    screen = yield from look()
    if "routine" in seen.text and not screen.shows("Saved"):
        screen = yield from look(call("key", text="ctrl+l"), typing(f"{task.start}\n"))
    if wanders:
        screen = yield from look(screen.click("Reports"))
        screen = yield from look(call("key", text="alt+Left"))
    if screen.shows("Customers"):
        screen = yield from look(screen.click("Code"), *replacing(f"{task.code}\n"))
        screen = yield from look(screen.click("Open"))
        screen = yield from look(screen.click("Edit"))
        numbers = replacing(f"{task.office}\t{task.mobile}")
        screen = yield from look(screen.click("Phone"), *numbers, screen.click("Save"))
    elif screen.shows("New order"):
        calls = [
            screen.click("Reference"),
            typing(f"{task.reference}\t{task.terms}\t{task.us_date}"),
        ]
        calls += [screen.click("Urgent")] * (task.urgent == "yes")
        for number, line in enumerate(task.lines):
            if number:
                screen, calls = (yield from look(*calls, screen.click("Add line"))), []
            calls += [
                screen.click("Product", last=True),
                typing(f"{line['product']}\t{line['qty']}"),
            ]
        screen = yield from look(*calls, screen.click("Save"))
    return "Done." if screen.shows("Saved") else "I could not save it."
