"""Where an element can be pointed at, and scrolling it there."""

from dataclasses import dataclass
from typing import NamedTuple

from deskfleet_guest.agent.browser._node import Held, View
from deskfleet_guest.agent.browser._refs import owners

_SURFACES = """
    const above = node => node.assignedSlot ?? node.parentElement ?? node.getRootNode().host;
    const boxesOf = node => node.checkVisibility({visibilityProperty: true})
        ? [...node.getClientRects()].filter(box => box.width > 1 && box.height > 1) : [];
    const isShown = node => boxesOf(node).length > 0;
    const surfaces = [this, ...this.labels ?? []].filter(isShown);
    if (!surfaces.length)  // all that it holds may float, or it may have no box of its own
        surfaces.push(...[...this.querySelectorAll("*")].slice(0, 50).filter(isShown).slice(0, 4));
"""

_MEASURE = f"""function () {{ {_SURFACES}
    let scrolls = false;
    const clipOf = node => {{
        const root = document.documentElement, page = document.scrollingElement ?? root;
        let [left, top, right, bottom] = [0, 0, visualViewport.width, visualViewport.height];
        let position = getComputedStyle(node).position;
        while (position != "fixed" && (node = above(node)) && node != root) {{
            const style = getComputedStyle(node);
            if (position == "absolute" && style.position == "static" && style.transform == "none")
                continue;
            position = style.position;
            if (style.overflow == "visible" || ["inline", "contents"].includes(style.display))
                continue;
            if (node == document.body && getComputedStyle(root).overflow == "visible") continue;
            scrolls ||= node.scrollHeight > node.clientHeight;
            const box = node.getBoundingClientRect();
            const bar = side => node["offset" + side] - node["client" + side] || 0;
            left = Math.max(left, box.left), right = Math.min(right, box.right - bar("Width"));
            top = Math.max(top, box.top), bottom = Math.min(bottom, box.bottom - bar("Height"));
        }}
        scrolls ||= position != "fixed" && page.scrollHeight > page.clientHeight;
        return [left, top, right, bottom];
    }};
    const parts = surfaces.slice(0, 4).flatMap(node => boxesOf(node).slice(0, 4).map(
        box => [[box.left, box.top, box.right, box.bottom], clipOf(node)]));
    let disabled = (this.control ?? this).matches(":disabled");
    for (let node = this; node; node = above(node))
        disabled ||= node.ariaDisabled == "true" || node.matches("button:disabled");
    return {{parts, disabled, scrolls, width: innerWidth}};
}}"""

_SCROLL = f"""function () {{ {_SURFACES}
    const isOnPage = node => boxesOf(node).some(b => b.right > -scrollX && b.bottom > -scrollY);
    const node = surfaces.find(isOnPage) ?? surfaces[0];
    const block = node?.getBoundingClientRect().height > innerHeight ? "start" : "center";
    node?.scrollIntoView({{block, inline: "nearest", behavior: "instant"}});
}}"""

_SHIFT = f"""function (down) {{ {_SURFACES}
    for (let node = above(surfaces[0] ?? this); node && Math.abs(down) >= 1; node = above(node)) {{
        const scroller = node == document.documentElement ? document.scrollingElement : node;
        const before = scroller.scrollTop;
        scroller.scrollBy({{top: down, behavior: "instant"}});
        down -= scroller.scrollTop - before;
    }}
    return down;
}}"""

_THINNEST = 2
_SPOTS = [(0.5, 0.5)] + [
    (x, y) for y in (0.5, 0.15, 0.85) for x in (0.5, 0.1, 0.9) if (x, y) != (0.5, 0.5)
]


class Rect(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def within(self, other: tuple[float, float, float, float]) -> "Rect":
        return Rect(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def holds(self, x: float, y: float) -> bool:
        return self.left - 1 <= x <= self.right and self.top - 1 <= y <= self.bottom

    def spot(self, across: float, down: float) -> tuple[int, int]:
        x = self.left + across * (self.right - self.left)
        return int(x), int(self.top + down * (self.bottom - self.top))


@dataclass(frozen=True)
class Surface:
    boxes: list[Rect]
    """On the screen: each line of the element, then of its labels. None, if it is hidden."""
    in_view: list[Rect]
    """What the viewport, and the frames and scrollers around it, leave of those."""
    disabled: bool
    scrolls: bool
    """Something around it can be scrolled."""

    def spots(self) -> list[tuple[int, int]]:
        """The points worth trying, the middles first."""
        return list(dict.fromkeys(box.spot(*spot) for spot in _SPOTS for box in self.in_view))


def surface_of(node: Held, top: View) -> Surface:
    """Each document measures in its own pixels, which its `iframe` places on the screen."""
    nodes = [node, *owners(node, top)]
    reports = [each.call(_MEASURE) for each in nodes]
    if not all(report["parts"] for report in reports):
        return Surface([], [], disabled=False, scrolls=False)
    placed = []
    for report, owner in zip(reports, [*nodes[1:], None], strict=True):
        left, upper, zoom = top.left, top.top, top.zoom
        if owner:
            left, upper, right, _ = owner.edges("content")
            zoom = (right - left) / (report["width"] or 1)
        origin = left, upper, left, upper
        placed.append(
            [
                [Rect(*(at + zoom * n for at, n in zip(origin, box, strict=True))) for box in part]
                for part in report["parts"]
            ]
        )
    own, *frames = placed
    in_view = [box.within(clip).within(top.visible) for box, clip in own]
    for (_, clip), *_ in frames:
        in_view = [box.within(clip) for box in in_view]
    return Surface(
        [box for box, _ in own],
        [box for box in in_view if min(box.right - box.left, box.bottom - box.top) >= _THINNEST],
        reports[0]["disabled"],
        any(report["scrolls"] for report in reports),
    )


def scroll_into_view(node: Held) -> None:
    node.call(_SCROLL)


def shift(node: Held, top: View, pixels: float) -> None:
    """Scroll down by this much: the innermost scroller first, then those around it."""
    left = pixels / top.zoom
    for each in (node, *owners(node, top)):
        left = each.call(_SHIFT, left)
