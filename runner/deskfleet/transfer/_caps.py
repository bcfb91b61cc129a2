"""How much may travel, each way."""

from collections.abc import Sequence

from deskfleet.errors import DeskfleetError
from deskfleet_guest.protocol import MAX_FILES


class TransferError(DeskfleetError):
    """A task's files could not all be moved. The guest is still usable."""


def check_caps(what: str, sizes: Sequence[int], most_bytes: int) -> None:
    if len(sizes) > MAX_FILES:
        raise TransferError(
            f"The task's `{what}` come to more than {MAX_FILES} files, which is the limit.",
            "Name fewer files, or an archive of them.",
        )
    if sum(sizes) > most_bytes:
        raise TransferError(
            f"The task's `{what}` come to {sum(sizes):,} bytes, "
            f"and `limits.file_bytes` is {most_bytes:,}.",
            "Name fewer files, or raise that limit.",
        )
