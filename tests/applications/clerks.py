"""Stand-in models for Roundup and Tryton. Each knows only its prompt and what its tools return."""

import json
import re

from tests.standins.anthropic_browser import browse, click, fill
from tests.support.outline import Outline

READ, ENTER = browse("read_page", filter="all"), browse("key", text="Enter")


def _ref(seen, role, name=None, label=None, detail=""):
    """The last such element that no dialog covers."""
    found = [
        line.ref
        for line in Outline(seen.results[-1]).lines
        if line.role == role and line.ref and "covered" not in line.detail and detail in line.detail
        if name in (None, line.name.rstrip(":"))
        and label in (None, line.attribute("label").rstrip(":"))
    ]
    assert found, f"no {role} {name or label!r} in:\n{seen.text}"
    return found[-1]


def _credentials(prompt):
    found = re.search(r"Sign in as (\w+) with the password (\w+)", prompt)
    return found and found.groups()


def _row(prompt):
    return dict(re.findall(r"^(\w+): (.*)$", prompt, re.MULTILINE))


def _searched(prompt):
    found = re.search(r"search the site for (.*) and see", prompt)
    return found and found[1]


def roundup_clerk(seen):
    prompt = seen.text
    seen = yield READ
    if credentials := _credentials(prompt):
        yield [
            fill(_ref(seen, "textbox", label="Login"), credentials[0]),
            fill(_ref(seen, "textbox", detail="password"), credentials[1]),
            click(_ref(seen, "button", "Login")),
        ]
        return "Signed in."
    row = _row(prompt)
    seen = yield [
        fill(_ref(seen, "textbox", label="Title"), row["title"]),
        fill(_ref(seen, "combobox", label="Priority"), row["priority"]),
        fill(_ref(seen, "textbox", label="Nosy List"), row["watcher"]),
        click(_ref(seen, "button", "Submit New Entry")),
        READ,
    ]
    if key := _searched(prompt):
        yield [
            fill(_ref(seen, "textbox", detail="search"), key),
            click(_ref(seen, "button", "Search")),
        ]
    return "Filed."


def tryton_clerk(seen):
    prompt = seen.text
    seen = yield READ

    def press(name):
        return (yield [click(_ref(seen, "button", name)), READ])

    def enter(name, value):
        return (yield [fill(_ref(seen, "textbox", name), value), READ])

    if credentials := _credentials(prompt):
        seen = yield from enter("User name", credentials[0])
        seen = yield from press("Login")
        seen = yield from enter(f"Password for {credentials[0]}", credentials[1])
        yield from press("OK")
        return "Signed in."
    row = _row(prompt)
    lines = [json.loads(each) for each in re.findall(r"^\d+\. (\{.*)$", prompt, re.MULTILINE)]
    seen = yield [click(next(iter(seen.refs("button", "New")))), READ]
    seen = yield from enter("Reference", row["reference"])
    seen = yield from enter("Party", row["customer"])
    for line in lines:
        seen = yield from press("New" if line is lines[0] else "Add and New")
        seen = yield from enter("Product", line["product"])
        seen = yield from enter("Quantity", line["quantity"])
        seen = yield from enter("Unit Price", line["price"])
    seen = yield from press("Add")
    seen = yield from press("Save")
    if key := _searched(prompt):
        seen = yield [click(seen.refs("button", "Switch")[0]), READ]
        yield [fill(_ref(seen, "combobox", "Search"), key), ENTER, READ]
    return "Saved."
