"""Files that a manifest names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo

from deskfleet.manifest._hints import choose_from
from deskfleet.manifest._section import Mistake
from deskfleet.manifest._yaml import Node

_RELATIVE = "A path is relative to the manifest's folder."


@dataclass(frozen=True)
class FromManifest:
    """The context of validation while a manifest is read. A stored task has none."""

    folder: Path


def beside(node: Node) -> Path:
    """An absolute path that exists. A relative one starts at the manifest's folder."""
    if not isinstance(node.value, str) or not node.value.strip():
        raise node.problem("must be a path", "Write it relative to the manifest.")
    try:
        return _existing(_absolute(Path(node.value), node.place.file.parent))
    except Mistake as mistake:
        raise node.problem(str(mistake), mistake.cure) from None


def _absolute(path: Path, folder: Path) -> Path:
    """Links stay, because a mounted secret is rotated by pointing its link elsewhere."""
    try:
        return folder.absolute() / path.expanduser()
    except (ValueError, RuntimeError) as error:
        raise Mistake(f"{path} cannot be read: {error}", _RELATIVE) from None


def _existing(path: Path) -> Path:
    hint = ""
    try:
        if (path := path.resolve()).exists():
            return path
        if path.parent.is_dir():
            hint = choose_from(path.name, (entry.name for entry in path.parent.iterdir()))
    except (OSError, ValueError, RuntimeError) as error:
        raise Mistake(f"{path} cannot be read: {error}", _RELATIVE) from None
    raise Mistake(f"{path} does not exist", hint if hint.endswith("?") else _RELATIVE)


def _anchored(path: Path, info: ValidationInfo) -> Path:
    return _absolute(path, info.context.folder) if info.context else path


def _file(path: Path, info: ValidationInfo) -> Path:
    if info.context and not (path := _existing(path)).is_file():
        raise Mistake(f"{path} is not a file", "Name each file by itself.")
    return path


def _folder(path: Path | None, info: ValidationInfo) -> Path | None:
    if info.context and not (path := _existing(_anchored(path or Path(), info))).is_dir():
        raise Mistake(f"{path} is not a folder", _RELATIVE)
    return path


HostPath = Annotated[Path, AfterValidator(_anchored)]
HostFile = Annotated[HostPath, AfterValidator(_file)]
WorkingFolder = Annotated[Path | None, AfterValidator(_folder), Field(validate_default=True)]
"""In a loaded manifest it is absolute: the manifest's own folder, unless another is named."""
