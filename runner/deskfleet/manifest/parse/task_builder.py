"""Validates a task's filled-in keys, with its names resolved and the host's defaults added."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from deskfleet.manifest.parse.host_defaults import host_locale, host_timezone
from deskfleet.manifest.parse.yaml import Node
from deskfleet.manifest.rows import Row
from deskfleet.manifest.spec.base import FieldError, suggest
from deskfleet.manifest.spec.image import ImageSpec
from deskfleet.manifest.spec.login import Login
from deskfleet.manifest.spec.paths import LoadContext
from deskfleet.manifest.spec.task import Task


class TaskBuilder:
    """Makes the tasks and sign-ins of one manifest."""

    def __init__(self, folder: Path, images: dict[str, ImageSpec]) -> None:
        self.logins: dict[str, Login | None] = {}
        """An invalid one keeps its name, so that its tasks add no error."""
        self._context = LoadContext(folder)
        self._images = images
        self._host_defaults = {"timezone": cache(host_timezone), "locale": cache(host_locale)}

    def build(self, entry: Node, data: dict[str, object], row: Row) -> Task:
        """Raises ManifestError or ValidationError."""
        image, login = data.get("image", "default"), data.get("login")
        if not isinstance(image, ImageSpec):
            image = _named("image", image, self._images, entry, row)
        if not isinstance(login, Login | None):
            login = _named("login", login, self.logins, entry, row)
        try:
            unset = {
                key: ask() for key, ask in self._host_defaults.items() if data.get(key) is None
            }
        except FieldError as error:
            raise entry.error(str(error), error.cure) from None
        data = data | unset | {"image": image, "login": login}
        return Task.model_validate(data, by_name=False, context=self._context)


def _named(key: str, name: object, known: Mapping[str, object], entry: Node, row: Row) -> object:
    """The entry of `images` or `logins` that a task names."""
    if isinstance(name, str) and name in known:
        return known[name]
    node, define = entry.find((key,)), f"Define the {key} under the top-level `{key}s`."
    if not isinstance(name, str):
        raise node.error("must be a name", define)
    error = node.error(f"{name!r} is not in `{key}s`", suggest(name, known) if known else define)
    raise error if name == node.value else replace(error, row=row.location)
