"""For each task, the actions that follow its instruction on a surveyed Page."""

import re


def click(element):
    return {"action": "click", "at": element.at}


def write(text):
    return {"action": "type", "text": text}


def press(keys, times=1):
    return [{"action": "key", "keys": keys, "repeat": times}] if times else []


def submit(page):
    return click(page.one("button"))


def quoted(page):
    return re.findall(r'"(.*?)"', page.query)


def click_button(page):
    return [click(page.one("button", *quoted(page)))]


def click_checkboxes(page):
    wanted = re.match("Select (.*) and click", page.query)[1].split(", ")
    return [*(click(page.one("label", name)) for name in wanted), submit(page)]


def enter_text(page):
    return [click(page.one("#tt")), write(*quoted(page)), submit(page)]


def login_user(page):
    user, password = quoted(page)
    fill = [click(page.one("#username")), write(user), *press("Tab"), write(password)]
    return [*fill, *press("Tab"), *press("Return")]


def copy_paste(page):
    copy = [click(page.one("#to-copy")), *press("ctrl+a"), *press("ctrl+c")]
    return [*copy, click(page.one("#answer-input")), *press("ctrl+v"), submit(page)]


def choose_list(page):
    wanted = re.match("Select (.*) from the list", page.query)[1]
    position = [option.text for option in page.all("option")].index(wanted)
    return [click(page.one("select")), *press("Down", position), *press("Return"), submit(page)]


def use_slider(page):
    steps = int(re.search(r"-?\d+", page.query)[0]) - int(page.one("#val").text)
    nudges = press("Right" if steps > 0 else "Left", abs(steps))
    return [click(page.one(".ui-slider-handle")), *nudges, submit(page)]


def scroll_text_2(page):
    notches = 10 if "bottom" in page.query else -10
    return [{"action": "scroll", "at": page.one("textarea").at, "dy": notches}, submit(page)]


def drag_box(page):
    path = [page.one("#draggableSmall").at, page.one("#draggableLarge").at]
    return [{"action": "drag", "path": path}, submit(page)]


def drag_items(page):
    name, where = re.match(r"Drag (\S+) (.*)", page.query).groups()
    items = page.all("li")
    start = items.index(page.one("li", name))
    places = {"top": 0, "bottom": len(items) - 1, "up by": start - 1, "down by": start + 1}
    places |= {f"the {at + 1}": at for at in range(len(items))}
    end = next(at for words, at in places.items() if words in where)
    x, y = items[end].at
    past_its_middle = (x, y + (6 if end > start else -6))
    return [{"action": "drag", "path": [items[start].at, past_its_middle]}]


SOLUTIONS = {
    solve.__name__.replace("_", "-"): solve
    for solve in (
        click_button,
        click_checkboxes,
        enter_text,
        login_user,
        copy_paste,
        choose_list,
        use_slider,
        scroll_text_2,
        drag_box,
        drag_items,
    )
}
