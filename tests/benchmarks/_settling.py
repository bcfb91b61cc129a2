"""A page whose colour tells whether a frame shows what the last click did."""

import io
import itertools
import time

from PIL import Image

from tests.support.site import Site

NAVIGATE, FETCH, PAINT = 200, 600, 1000
"""How far from the left each button is."""
OUR_ROW, THEIR_ROW = 150, 250
"""Each side has its own place to click, since `xdotool --sync` needs the pointer to move."""

_PROBE = 900, 600
_PAGE = """<!doctype html><body style="margin: 0; background: rgb{colour}">
<style>button {{ width: 400px; height: 300px; float: left }}</style>
<button onclick="location = '/page?' + Date.now()">Navigate</button>
<button onclick="fetch('/colour').then(reply => reply.text()).then(show)">Fetch</button>
<button onclick="show(`(0, ${{++clicks}}, 200)`)">Paint</button>
<script>
let clicks = 0;
const show = colour => document.body.style.background = "rgb" + colour;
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
        return _PAGE.format(colour=self._late_colour(request))


def painted(clicks):
    """The colour after so many clicks on `PAINT`."""
    return 0, clicks, 200


def colour_of(png):
    return Image.open(io.BytesIO(png)).convert("RGB").getpixel(_PROBE)


def colour_seen(observation):
    return observation.frame.image().getpixel(_PROBE)
