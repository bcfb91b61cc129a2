"""What every backend needs from the host."""

import os
import shutil
from pathlib import Path

from deskfleet.errors import DeskfleetError
from deskfleet.manifest import ImageSpec
from deskfleet.sandbox.base import Finding
from deskfleet.sandbox.image import find_image, inspect_builder
from deskfleet.settings import Settings
from deskfleet.store import Store

_GIB = 2**30
_ROOM_GIB = 5
_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY")


def inspect_host(settings: Settings) -> list[Finding]:
    return [_user(), _state(settings), _cache(settings.cache), _image(settings), _model_key()]


def _user() -> Finding:
    if os.geteuid() == 0:
        cure = "The runner parses traffic from pages. In production, run it as an ordinary user."
        return Finding("user", True, "deskfleet is running as root.", cure)
    return Finding("user", True, "deskfleet is running as an ordinary user.")


def _state(settings: Settings) -> Finding:
    try:
        with Store(settings):
            return Finding("home", True, f"State and results are in {settings.home}.")
    except DeskfleetError as error:
        return Finding("home", False, error.cause, error.cure)


def _cache(cache: Path) -> Finding:
    existing = next(folder for folder in (cache, *cache.parents) if os.path.exists(folder))  # noqa: PTH110
    elsewhere = "point DESKFLEET_CACHE at another folder."
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        return Finding("cache", False, f"{cache} cannot be written.", f"Mend that, or {elsewhere}")
    free = shutil.disk_usage(existing).free / _GIB
    cure = f"An image needs about {_ROOM_GIB} GiB. Run `deskfleet image prune`, or {elsewhere}"
    detail = f"Images are in {cache}, which has {free:.0f} GiB free."
    return Finding("cache", True, detail, cure if free < _ROOM_GIB else None)


def _image(settings: Settings) -> Finding:
    try:
        image = find_image(ImageSpec(), settings)
    except DeskfleetError as error:
        return Finding("image", False, error.cause, error.cure)
    if image:
        return Finding("image", True, f"{image.digest[:12]}, built on {image.built:%Y-%m-%d}.")
    if missing := inspect_builder():
        cure = f"Run `sudo apt-get install {' '.join(missing)}`."
        return Finding("image", False, "It is not built, and the tools for that are missing.", cure)
    return Finding("image", True, "It is not built yet.", "Run `deskfleet image build`.")


def _model_key() -> Finding:
    if found := [name for name in _KEYS if os.environ.get(name)]:
        return Finding("model key", True, f"Set, but not tried: {', '.join(found)}.")
    cure = "Set ANTHROPIC_API_KEY or OPENAI_API_KEY to use a real model."
    return Finding("model key", True, "None is set.", cure)
