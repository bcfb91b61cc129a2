"""From asking for a wholly changed screen until the host has its PNG."""

import asyncio
import io
import time

from PIL import Image

from tests.benchmarks._gated import open_gated
from tests.benchmarks._measure import Measure, Series, Target
from tests.support.site import Site

_USUAL = "scrot, convert"
_PAGE = """<!doctype html><body style="margin: 0; font: 13px sans-serif; overflow: hidden">
<style>td:nth-child(3n) { color: #04c } td:nth-child(4n) { color: #b00 }</style>
<table border=1 style="border-collapse: collapse; width: 100%"></table><script>
let round = 0;
const cells = (count, make) => Array.from({length: count}, (_, n) => make(n)).join("");
const cell = (row, n) => `<td>Item ${(round * 7919 + row * 104729 + n * 1299709) % 1000003}`;
(onkeydown = () => {
    document.body.style.background = round++ % 2 ? "#fff" : "#eef";
    document.querySelector("table").innerHTML = cells(60, r => "<tr>" + cells(12, n => cell(r, n)));
})();
</script>"""
"""With more than 256 colours. With fewer, `convert` writes a palette, which we never do."""


def measures(folder, quick):
    return asyncio.run(_measure(folder, 10 if quick else 100))


async def _measure(folder, samples):
    ours, usual, our_bytes, usual_bytes = [], [], [], []
    async with open_gated(folder, Site({"/": _PAGE})) as run:
        await run.turn({"action": "key", "keys": "F11"})  # so that the page is the whole screen
        before = await run.desktop.capture()
        for _ in range(samples):
            await run.usual.key("a")
            while not await run.desktop.settle():
                pass
            began = time.perf_counter()
            frame = await run.desktop.capture()
            png = await asyncio.to_thread(lambda frame=frame: frame.png)
            between = time.perf_counter()
            theirs = await run.usual.screenshot()
            usual.append((time.perf_counter() - between) * 1000)
            ours.append((between - began) * 1000)
            our_bytes.append(len(png) / 1000)
            usual_bytes.append(len(theirs) / 1000)
            assert Image.open(io.BytesIO(png)).tobytes() == frame.rgb != before.rgb
            before = frame
    name = "changed screen to PNG"
    return [
        Measure(name, "ms", Series(ours), Series(usual, _USUAL), Target(1 / 15, relative=True)),
        Measure(
            f"{name}: size",
            "kB",
            Series(our_bytes),
            Series(usual_bytes, _USUAL),
            Target(1.3, relative=True),
        ),
    ]
