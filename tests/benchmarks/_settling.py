"""A page whose colour tells whether a frame shows what the last click did."""

import io
import itertools
import time

from PIL import Image

from tests.support.site import Site

NAVIGATE, FETCH, PAINT, DEBOUNCE, DAWDLE = range(125, 1250, 250)
"""How far from the left each button is."""
TIMERS = {DEBOUNCE: 0.3, DAWDLE: 1.5}
"""The seconds that these buttons let pass before they fetch."""
OUR_ROW, THEIR_ROW = 150, 250
"""Each side has its own place to click, since `xdotool --sync` needs the pointer to move."""

_PROBE = 900, 600
_PAGE = """<!doctype html><body style="margin: 0; background: rgb{colour}">
<style>button {{ width: 250px; height: 300px; float: left }}</style>
<button onclick="location = '/page?' + Date.now()">Navigate</button>
<button onclick="load()">Fetch</button>
<button onclick="show(`(0, ${{++clicks}}, 200)`)">Paint</button>
<button onclick="setTimeout(load, {timers[0]} * 1000)">Debounce</button>
<button onclick="setTimeout(load, {timers[1]} * 1000)">Dawdle</button>
<script>
let clicks = 0;
const show = colour => document.body.style.background = "rgb" + colour;
const load = () => fetch("/colour").then(reply => reply.text()).then(show);
</script>"""


class Colours:
    def __init__(self):
        self._numbers = itertools.count(1)
        self._colour, self._delay = (255, 255, 255), 0
        self.site = Site({"/": self._page, "/page": self._page, "/colour": self._late_colour})

    def plan(self, delay):
        """The colour that the next navigation or request brings, after so many seconds."""
        self._colour, self._delay = (*divmod(next(self._numbers), 256), 100), delay
        return self._colour

    def _late_colour(self, _):
        time.sleep(self._delay)
        return str(self._colour)

    def _page(self, request):
        return _PAGE.format(colour=self._late_colour(request), timers=list(TIMERS.values()))


def painted(clicks):
    """The colour after so many clicks on `PAINT`."""
    return 0, clicks, 200


def colour_of(png):
    return Image.open(io.BytesIO(png)).convert("RGB").getpixel(_PROBE)


def colour_seen(observation):
    return observation.frame.image().getpixel(_PROBE)
