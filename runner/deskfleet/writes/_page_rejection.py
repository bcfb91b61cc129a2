"""Reading a page's rejection of a write that matches an action."""

from collections.abc import Awaitable, Callable

from deskfleet.manifest import Write
from deskfleet.outcomes import shows

ReadPage = Callable[[], Awaitable[str | None]]
"""The text of the guest's page, if it can be read."""


async def rejections_shown(write: Write, read_page: ReadPage) -> list[str] | None:
    """The page's lines that hold the write's `rejected.contains`. None if that cannot be told."""
    wanted = write.rejected and write.rejected.contains
    if not wanted or (text := await read_page()) is None:
        return None
    return [line for line in text.splitlines() if shows(line, wanted)]
