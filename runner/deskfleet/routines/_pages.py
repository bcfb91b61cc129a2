"""A step's `page`: the pattern of the address at which the step expects to be."""

import re
from typing import NamedTuple, Self
from urllib.parse import quote, unquote, unquote_plus, urlsplit

from deskfleet.manifest.writing import REFERENCE
from deskfleet.routines._values import LineValues

ANY, REST = "*", "**"
"""They stand for one segment, and for all that follow."""


class Address(NamedTuple):
    """An address without its host, or a pattern of one, in its parts."""

    segments: tuple[str, ...]
    """Those of the path and then, after a `#`, those of the fragment."""
    parameters: dict[str, str]

    @classmethod
    def of(cls, url: str) -> Self:
        try:
            parts = urlsplit(url)
        except ValueError:
            return cls((), {})
        return cls.parse(f"{parts.path}?{parts.query}" + f"#{parts.fragment}" * ("#" in url))

    @classmethod
    def parse(cls, text: str) -> Self:
        """The text of a `${...}` is never split."""
        pieces = REFERENCE.split(text)
        text = "".join(quote(each, safe="") if n % 2 else each for n, each in enumerate(pieces))
        segments: list[str] = []
        parameters = {}
        for n, half in enumerate(text.split("#", 1)):
            path, *pairs = re.split("[?;&]", half)
            segments += ["#"] * bool(n and path) + [unquote(s) for s in path.split("/") if s]
            for name, _, value in (pair.partition("=") for pair in pairs if pair):
                parameters[unquote_plus(name)] = unquote_plus(value)
        return cls(tuple(segments), parameters)

    def __str__(self) -> str:
        split = self.segments.index("#") if "#" in self.segments else len(self.segments)
        path, fragment = (
            "/".join(map(percent_encoded, each))
            for each in (self.segments[:split], self.segments[split + 1 :])
        )
        query = "&".join(
            f"{percent_encoded(k)}={percent_encoded(v)}" for k, v in self.parameters.items()
        )
        return f"/{path}" + f"?{query}" * bool(query) + f"#{fragment}" * bool(fragment)


class PagePattern(NamedTuple):
    """A `page` with a row's values in it. None stands for any segment."""

    segments: tuple[str | None, ...]
    is_prefix: bool
    parameters: dict[str, str]

    @classmethod
    def fill(cls, source: str, values: LineValues) -> Self:
        segments, parameters = Address.parse(source)
        is_prefix = segments[-1:] == (REST,)
        filled = (None if each == ANY else values.fill(each) for each in segments)
        wanted = {name: values.fill(value) for name, value in parameters.items()}
        return cls(tuple(filled)[: len(segments) - is_prefix], is_prefix, wanted)

    def matches(self, url: str) -> bool:
        """Other parameters may be there too, and so may a fragment if the pattern has none."""
        segments, parameters = Address.of(url)
        if "#" in segments and "#" not in self.segments:
            segments = segments[: segments.index("#")]
        if self.is_prefix:
            segments = segments[: len(self.segments)]
        return (
            len(segments) == len(self.segments)
            and all(want in (None, got) for want, got in zip(self.segments, segments, strict=True))
            and self.parameters.items() <= parameters.items()
        )


def percent_encoded(text: str) -> str:
    """A part of an address as it is written, with each `${...}` left as it is."""
    pieces = REFERENCE.split(text)
    return "".join(p if n % 2 else quote(p, safe="*@:,!$") for n, p in enumerate(pieces))
