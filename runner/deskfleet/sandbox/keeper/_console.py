"""The end of what a guest printed. A guest can print anything, and without end."""

import re

_KEPT_BYTES = 4096
_SHOWN_LINES = 20
_ESCAPE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)?|[ -/]*[0-~])")


class Console:
    def __init__(self) -> None:
        self._kept = b""

    def add(self, output: bytes) -> None:
        self._kept = (self._kept + output)[-_KEPT_BYTES:]

    def tail(self) -> str:
        """The last lines, with nothing in them that a terminal would obey."""
        text = _ESCAPE.sub("", self._kept.decode(errors="replace")).replace("\t", " ")
        lines = ("".join(filter(str.isprintable, line)).rstrip() for line in text.splitlines())
        return "\n".join([line for line in lines if line][-_SHOWN_LINES:])
