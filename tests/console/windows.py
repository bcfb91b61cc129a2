"""Browser windows on the console, which collect their errors."""

import re

from playwright.sync_api import expect

TIMEOUT_MS = 90_000
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
TABLET = {"viewport": {"width": 820, "height": 1180}, "has_touch": True}
DESKTOP = {"viewport": {"width": 1400, "height": 900}}

expect.set_options(timeout=TIMEOUT_MS)


class ConsoleWindows:
    """Opens a window when it is called."""

    def __init__(self, browser, console):
        self._browser = browser
        self._console = console
        self._contexts = []
        self._errors = []
        self._expected = []

    def __call__(self, role, route="", **options):
        """Signs in by a link like the one that `serve` prints. With no role, stays signed out."""
        context = self._browser.new_context(base_url=self._console.url, **options)
        self._contexts.append(context)
        context.set_default_timeout(TIMEOUT_MS)
        page = context.new_page()
        page.on("console", self._on_console_message)  # content-policy violations arrive here too
        page.on("pageerror", lambda error: self._errors.append(error.stack or error.message))
        page.on("dialog", lambda dialog: self._errors.append(f"alert: {dialog.message}"))
        page.goto(f"/#token={self._console.tokens[role]}" if role else "/")
        if role:
            home = "Jobs" if role == "run" else "Batches"
            expect(page.get_by_role("heading", name=home, exact=True)).to_be_visible()
        if route:
            page.goto(f"/#/{route}")
        return page

    def expect_errors(self, *words):
        """Ignores errors that hold these words. Chromium logs every failed request."""
        self._expected += words

    def close(self):
        """Closes the windows, and returns their unexpected errors."""
        errors = [t for t in self._errors if not any(words in t for words in self._expected)]
        for context in self._contexts:
            context.close()
        return errors

    def _on_console_message(self, message):
        if message.type == "error":
            self._errors.append(f"{message.text} {message.location['url']}")


def button(within, name):
    return within.get_by_role("button", name=re.compile(f"^{name}"))


def wait_for_refresh(page, route="/overview"):
    """Returns once a whole refresh has begun and been drawn. Each one asks for `route`."""
    for _ in range(2):
        page.wait_for_event("request", lambda request: request.url.endswith(route))


def fits_viewport(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def broken_words(page):
    """The ordinary words that the layout has cut in two, or drawn outside their table's cell."""
    return page.evaluate(r"""() => {
        const broken = [];
        const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
        for (let text; (text = texts.nextNode()); ) {
            const cell = text.parentElement.closest('td, th')?.getBoundingClientRect();
            if (text.parentElement.closest('.unseen, .bar .clipped')) continue;
            for (const word of text.data.matchAll(/(?<!\S)[\p{L}\d]{2,14}(?!\S)/gu)) {
                const range = new Range();
                range.setStart(text, word.index);
                range.setEnd(text, word.index + word[0].length);
                const [box, ...more] = range.getClientRects();
                if (more.length || box?.right > cell?.right + 1) broken.push(word[0]);
            }
        }
        return broken;
    }""")


def assert_readable(page):
    assert fits_viewport(page)
    assert not (broken := broken_words(page)), (page.viewport_size, broken)
