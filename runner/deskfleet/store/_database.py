"""Transactions, and trying again those that are known not to have happened."""

import functools
import inspect
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine, exc

from deskfleet.errors import HostError

_T = TypeVar("_T")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5


class Interrupted(HostError):
    """The transaction may be run again: it left no trace, or was declared `repeatable`."""


class Database(ABC):
    _cure: str

    def __init__(self, engine: Engine, name: str, patience: float) -> None:
        self._engine = engine
        self.name = name
        """For messages. It holds no password."""
        self.patience = patience

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except exc.DBAPIError as error:
            raise self._failure(error.orig) from error
        except exc.TimeoutError:
            raise self._failure("every connection to it is busy") from None

    @abstractmethod
    def write(self, *, repeatable: bool = False) -> AbstractContextManager[Connection]:
        """One transaction, which is `repeatable` if committing it twice does no harm.

        On PostgreSQL others write meanwhile, so whatever a change rests on is locked as it is read.
        """

    @abstractmethod
    def migrating(self) -> AbstractContextManager[Connection]:
        """A transaction that may change the schema, in one process at a time."""

    @abstractmethod
    def flush(self) -> bool:
        """Drop the last copies of erased values. False if another process is in the way."""

    def persist(self, work: Callable[[], _T]) -> _T:
        """Rides out a restart of the server."""
        deadline, pause = time.monotonic() + self.patience, _FIRST_PAUSE
        while True:
            try:
                return work()
            except Interrupted as error:
                if time.monotonic() + pause > deadline:
                    raise HostError(error.cause, error.cure) from error
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def close(self) -> None:
        self._engine.dispose()

    def _failure(self, cause: object) -> HostError:
        return HostError(f"The database {self.name} cannot be used: {cause}.", self._cure)


def retrying(part: type[_T]) -> type[_T]:
    """Makes each public method `persist`, so none may do anything twice after its transaction."""

    def persistent(method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def call(self: Any, *args: Any, **options: Any) -> Any:
            return self._database.persist(lambda: method(self, *args, **options))

        return call

    for name, method in inspect.getmembers(part, inspect.isfunction):
        if not name.startswith("_"):
            setattr(part, name, persistent(method))
    return part
