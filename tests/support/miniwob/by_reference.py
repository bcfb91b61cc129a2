"""For each task, the turns that follow its instruction, knowing only what the tools have read.

A solver is given the page's Outline. For each turn that it yields, it gets the Outline of the
turn's last result.
"""

import operator

from tests.standins.anthropic_browser import browse
from tests.support.outline import click, fill, read

SOLVERS = {}
_OPERATORS = {"+": operator.add, "-": operator.sub, "x": operator.mul}


def solver(solve):
    SOLVERS[solve.__name__.replace("_", "-")] = solve
    return solve


def submit(page):
    return click(page.one("button", "Submit"))


def answer(page, text):
    return [fill(page.all("textbox")[-1], text), submit(page)]


def press(keys, times=1):
    return [browse("key", text=keys, repeat=times)] if times else []


def quoted(page):
    return page.says('"(.*?)"').strip()


@solver
def click_button(page):
    yield [click(page.one("button", quoted(page)))]


@solver
def click_button_sequence(page):
    yield [click(page.one("button", name)) for name in page.says(r"button (\w+), .*? button (\w+)")]


@solver
def click_link(page):
    yield [click(page.one(name=quoted(page)))]


@solver
def click_checkboxes(page):
    wanted = page.says("Select (.*?) and click").split(", ")
    yield [*(fill(box, box.name in wanted) for box in page.all("checkbox")), submit(page)]


@solver
def click_option(page):
    yield [click(page.one("radio", page.says("Select (.*?) and click"))), submit(page)]


@solver
def click_dialog_2(page):
    name = quoted(page).replace("x", "Close")
    found = yield [browse("find", query=f"{name} button")]
    yield [click(found.one("button", name))]


@solver
def click_tab_2(page):
    wanted = quoted(page)
    for tab in page.all("tab")[1:]:
        if not page.all(name=wanted):
            page = yield [click(tab), read()]
    yield [click(page.one(name=wanted))]


@solver
def click_collapsible(page):
    header = next(line for line in page.all() if line.name.startswith("Section"))
    yield [click(header), submit(page)]


@solver
def click_scroll_list(page):
    wanted = page.says("Select (.*?) from the scroll list").split(", ")
    page = yield [read(filter="all")]
    yield [*(click(page.one("option", name), modifiers="ctrl") for name in wanted), submit(page)]


@solver
def choose_list(page):
    yield [fill(page.one("combobox"), page.says("Select (.*?) from the list")), submit(page)]


@solver
def focus_text_2(page):
    yield [click(page.all("textbox")[int(page.says(r"into the (\d)")) - 1])]


@solver
def enter_text(page):
    yield [click(page.one("textbox")), browse("type", text=quoted(page)), submit(page)]


@solver
def enter_password(page):
    yield [*(fill(field, quoted(page)) for field in page.all("textbox")), submit(page)]


@solver
def enter_date(page):
    month, day, year = page.says(r"(\d\d)/(\d\d)/(\d{4})")
    yield [fill(page.all()[0], f"{year}-{month}-{day}"), submit(page)]


@solver
def enter_time(page):
    hour, minute, half = page.says(r"(\d+):(\d\d)\s([AP])M")
    yield [fill(page.all()[0], f"{int(hour) % 12 + 12 * (half == 'P'):02}:{minute}"), submit(page)]


@solver
def login_user(page):
    values = page.says('"(.*?)".*?"(.*?)"')
    yield [*map(fill, page.all("textbox"), values), click(page.one("button", "Login"))]


@solver
def read_table(page):
    key = page.says("value of (.*?) into")
    cells = [line.name for line in page.lines if line.name]
    yield answer(page, cells[len(cells) - cells[::-1].index(key)])


@solver
def simple_arithmetic(page):
    left, sign, right = page.says(r"(\d) ([-+x]) (\d) =")
    yield answer(page, _OPERATORS[sign](int(left), int(right)))


@solver
def find_word(page):
    place, paragraph = page.says(r'the (\d+)\w\w word.*?"Submit"\. (.*)')
    yield answer(page, paragraph.split()[int(place) - 1])


@solver
def scroll_text(page):
    area = yield [read(ref=page.one("textbox").ref)]
    yield answer(page, area.one("textbox").value.split()[-1])


@solver
def copy_paste(page):
    empty, full = sorted(page.all("textbox"), key=lambda field: field.value)
    yield [click(full), *press("ctrl+a ctrl+c"), click(empty), *press("ctrl+v"), submit(page)]


@solver
def use_autocomplete(page):
    start, end = page.says('starts with "(.*?)"(?: and ends with "(.*?)")?')
    field, button = page.one(name="Tags:"), submit(page)
    page = yield [click(field), browse("type", text=start), browse("wait", duration=0.5), read()]
    offered = [line for line in page.all() if line.name.startswith(start)]
    yield [click(next(line for line in offered if line.name.endswith(end or ""))), button]


@solver
def use_spinner(page):
    yield [fill(page.one("spinbutton"), page.says(r"Select (-?\d+)")), submit(page)]


@solver
def use_slider(page):
    page = yield [click(page.one("generic")), read()]
    wanted, now = map(int, page.says(r"Select (-?\d+) .*? (-?\d+) Submit"))
    yield [*press("Right" if wanted > now else "Left", abs(wanted - now)), submit(page)]


@solver
def simple_algebra(page):
    left, sign, right, total = page.says(r"(\w) ([-+]) (\w) = (\d+)")

    def holds(x):
        terms = (x if term == "x" else int(term) for term in (left, right))
        return _OPERATORS[sign](*terms) == int(total)

    yield answer(page, next(filter(holds, range(-200, 200))))
