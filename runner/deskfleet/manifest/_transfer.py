"""The names of files that go into a guest and come out of it."""

from typing import Annotated

from pydantic import AfterValidator

from deskfleet.manifest._section import Mistake, Text

_HOME = "/home/desk/"
_LONGEST_NAME = 255


def _input_name(name: str) -> str:
    plain = name.isprintable() and "/" not in name and name not in (".", "..")
    if not plain or len(name.encode()) > _LONGEST_NAME:
        raise Mistake(
            f"{name!r} cannot name a file",
            f"Write a name with no folder, like `invoice.pdf`. It appears in {_HOME}Documents.",
        )
    return name


def _output_glob(glob: str) -> str:
    glob = glob.removeprefix(_HOME).removeprefix("~/")
    if not glob.isprintable() or {"", ".", ".."} & set(glob.split("/")):
        raise Mistake(f"{glob!r} names no files under {_HOME}", "Write it like `Downloads/*`.")
    return glob


InputName = Annotated[Text, AfterValidator(_input_name)]
OutputGlob = Annotated[Text, AfterValidator(_output_glob)]
