"""An image is a stack of layers, each cached under the hash of its own inputs and of those below.

base -> more packages (if any) -> the user's files (if any) -> top
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from deskfleet.manifest import ImageSpec
from deskfleet.sandbox.image import _debian, _recipe, _tree
from deskfleet.sandbox.image._authorities import read_authorities
from deskfleet.sandbox.image._files import UserFile, add_files, files_path, list_files
from deskfleet.sandbox.image._machine import Machine, ensure_machine
from deskfleet.sandbox.image._store import Progress, digest, hold, publish, reading, silent
from deskfleet.sandbox.image._top import build_top
from deskfleet.settings import Settings

RECORD = "image.json"


class Record(BaseModel):
    name: str
    digest: str
    built: datetime
    recipe: str
    layers: list[str]
    """The cache entries that it stands on, from the base up."""

    @classmethod
    def of(cls, entry: Path) -> "Record":
        return cls.model_validate_json((entry / RECORD).read_bytes())


@dataclass(frozen=True)
class Image:
    name: str
    digest: str
    root: Path
    """The container's root. Other images share its files, so nothing may write to it."""
    packages: Path
    """Each Debian package and its version, one to a line."""
    built: datetime
    fetched: datetime
    """When Debian's packages, and so the browser, were downloaded."""
    _below: Path

    def machine(self, progress: Progress = silent) -> Machine:
        """Blocks on first use, while the files are made."""
        return ensure_machine(self.root.parent, self._below, progress)


def ensure_image(
    spec: ImageSpec, settings: Settings, *, progress: Progress = silent, refresh: bool = False
) -> Image:
    """Build what is missing. With `refresh`, start again from Debian's current packages."""
    inputs = _Inputs.read(spec)
    store, mirror = store_of(settings), settings.debian_mirror
    with reading(store):
        base = _debian.ensure_base(store, mirror, progress, refresh=refresh)
        extended = _debian.ensure_extended(base, spec.packages, mirror, progress)
        record = inputs.record(base)
        below = store / record.layers[-1]

        def build_files(folder: Path) -> None:
            progress("Adding the image's files")
            _tree.link_tree(extended / "root", folder / "root")
            add_files(folder / "root", inputs.files)

        def build(folder: Path) -> None:
            publish(below, build_files, progress)
            progress("Adding the agent")
            build_top(folder, below / "root", inputs.certificates)
            _tree.write(folder, f"/{RECORD}", record.model_dump_json().encode())
            _tree.write(
                folder, "/packages.txt", (below / "root" / _debian.PACKAGE_LIST).read_bytes()
            )

        return _open(publish(_entry(store, record), build, progress))


def find_image(spec: ImageSpec, settings: Settings) -> Image | None:
    """The image that `ensure_image` would give, if it has nothing to build."""
    inputs, store = _Inputs.read(spec), store_of(settings)
    if not store.is_dir():
        return None
    with reading(store):
        base = _debian.find_base(store, settings.debian_mirror)
        entry = _entry(store, inputs.record(base)) if base else None
        return _open(entry) if entry and entry.exists() else None


def store_of(settings: Settings) -> Path:
    return settings.cache.absolute() / "images"


@dataclass(frozen=True)
class _Inputs:
    """Read ahead of any build, so that a wrong path is reported at once."""

    spec: ImageSpec
    files: list[UserFile]
    certificates: list[bytes]

    @classmethod
    def read(cls, spec: ImageSpec) -> "_Inputs":
        return cls(spec, list_files(spec.files), read_authorities(spec.authorities))

    def record(self, base: Path) -> Record:
        extended = _debian.extended_path(base, self.spec.packages)
        below = files_path(extended, self.files)
        recipe = _recipe.top_layer_digest()
        return Record(
            name=self.spec.name,
            digest=digest(self.spec.name, below.name, recipe, *self.certificates),
            built=datetime.now(UTC),
            recipe=recipe,
            layers=list(dict.fromkeys(layer.name for layer in (base, extended, below))),
        )


def _entry(store: Path, record: Record) -> Path:
    return store / f"image-{record.digest[:16]}"


def _open(entry: Path) -> Image:
    hold(entry)
    record = Record.of(entry)
    return Image(
        record.name,
        record.digest,
        entry / "root",
        entry / "packages.txt",
        record.built,
        _debian.fetched(record.layers[0]),
        entry.with_name(record.layers[-1]),
    )
