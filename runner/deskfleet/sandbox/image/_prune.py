"""Removing what the cache no longer needs."""

import fcntl
from pathlib import Path

from deskfleet.errors import HostError
from deskfleet.sandbox.image import _recipe
from deskfleet.sandbox.image._debian import find_base
from deskfleet.sandbox.image._image import Record, store_of
from deskfleet.sandbox.image._store import discard, is_held, locked
from deskfleet.settings import Settings


def prune_images(settings: Settings) -> list[Path]:
    """Keep the newest current image of each name, any that is in use, and the layers of both.

    Waits for running builds to end. Returns the folders that it removed.
    """
    store = store_of(settings)
    if not store.is_dir():
        return []
    try:
        with locked(store, fcntl.LOCK_EX):
            needed = _needed(store, find_base(store, settings.debian_mirror))
            unused = [path for path in store.iterdir() if path.is_dir() and path.name not in needed]
            # Images go first, so that an interrupted prune leaves none without its layers.
            unused.sort(key=lambda path: not path.name.startswith("image-"))
            for path in unused:
                discard(path)
            for lock in store.glob(".*.lock"):
                lock.unlink()
            return unused
    except OSError as error:
        raise HostError(f"{store} cannot be pruned: {error}", "Prune as its owner.") from None


def _needed(store: Path, base: Path | None) -> set[str]:
    records = {entry: Record.of(entry) for entry in store.glob("image-*")}
    recipe = _recipe.top_layer_digest()
    newest = {
        record.name: entry
        for entry, record in sorted(records.items(), key=lambda item: item[1].built)
        if record.recipe == recipe and store / record.layers[0] == base
    }
    kept = {*newest.values(), *filter(is_held, records)}
    needed = {name for entry in kept for name in (entry.name, *records[entry].layers)}
    return needed | {base.name} if base else needed
