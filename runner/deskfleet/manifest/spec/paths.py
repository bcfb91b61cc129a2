"""Field types for paths: files and folders on the host, and files in the guest."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo

from deskfleet.manifest.spec.base import FieldError, Text, closest

_HOME = "/home/desk/"
_MAX_NAME_BYTES = 255
_PATH_CURE = "A path is relative to the manifest's folder."


@dataclass(frozen=True)
class LoadContext:
    """The validation context while a manifest is loaded. A stored task is validated without one."""

    folder: Path


def absolute_path(path: Path, folder: Path) -> Path:
    """Makes a path absolute. Links are kept: a mounted secret is rotated by moving its link."""
    try:
        return folder.absolute() / path.expanduser()
    except (ValueError, RuntimeError) as error:
        raise FieldError(f"{path} cannot be read: {error}", _PATH_CURE) from None


def existing_path(path: Path) -> Path:
    """Resolves a path that must exist. Raises FieldError."""
    similar = None
    try:
        if (path := path.resolve()).exists():
            return path
        if path.parent.is_dir():
            similar = closest(path.name, (entry.name for entry in path.parent.iterdir()))
    except (OSError, ValueError, RuntimeError) as error:
        raise FieldError(f"{path} cannot be read: {error}", _PATH_CURE) from None
    raise FieldError(
        f"{path} does not exist", f"Did you mean `{similar}`?" if similar else _PATH_CURE
    )


def _from_manifest_folder(path: Path, info: ValidationInfo) -> Path:
    return absolute_path(path, info.context.folder) if info.context else path


def _file(path: Path, info: ValidationInfo) -> Path:
    if info.context and not (path := existing_path(path)).is_file():
        raise FieldError(f"{path} is not a file", "Name each file by itself.")
    return path


def _folder(path: Path | None, info: ValidationInfo) -> Path | None:
    if not info.context:
        return path
    if not (path := existing_path(_from_manifest_folder(path or Path(), info))).is_dir():
        raise FieldError(f"{path} is not a folder", _PATH_CURE)
    return path


HostPath = Annotated[Path, AfterValidator(_from_manifest_folder)]
HostFile = Annotated[HostPath, AfterValidator(_file)]
WorkingFolder = Annotated[Path | None, AfterValidator(_folder), Field(validate_default=True)]
"""In a loaded manifest it is absolute: the manifest's own folder, unless another is named."""


def _input_name(name: str) -> str:
    plain = name.isprintable() and "/" not in name and name not in (".", "..")
    if not plain or len(name.encode()) > _MAX_NAME_BYTES:
        raise FieldError(
            f"{name!r} cannot name a file",
            f"Write a name with no folder, like `invoice.pdf`. It appears in {_HOME}Documents.",
        )
    return name


def below_home(path: str) -> str:
    """A path in the guest, without the home folder if it starts with that."""
    return path.removeprefix(_HOME).removeprefix("~/")


def _output_glob(glob: str) -> str:
    glob = below_home(glob)
    if not glob.isprintable() or {"", ".", ".."} & set(glob.split("/")):
        raise FieldError(f"{glob!r} names no files under {_HOME}", "Write it like `Downloads/*`.")
    return glob


InputName = Annotated[Text, AfterValidator(_input_name)]
OutputGlob = Annotated[Text, AfterValidator(_output_glob)]
