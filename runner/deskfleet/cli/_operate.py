"""The store, as most commands want it."""

from collections.abc import Iterator
from contextlib import contextmanager

from deskfleet.fleet.retention import tidy
from deskfleet.settings import Settings, load_settings
from deskfleet.store import Store


@contextmanager
def opened() -> Iterator[tuple[Store, Settings]]:
    """The store, in which nothing of a dead runner still claims to be running, or is overdue."""
    settings = load_settings()
    with Store(settings) as store:
        tidy(store, settings)
        yield store, settings
