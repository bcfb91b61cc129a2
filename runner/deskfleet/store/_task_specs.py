"""A task as it is stored: its own keys in its row, and its login in a blob that tasks share."""

from collections.abc import Sequence
from functools import lru_cache

from sqlalchemy import select

from deskfleet.errors import HostError
from deskfleet.manifest import Login, Task, logins_of
from deskfleet.store._blobs import Blobs, blob_digest
from deskfleet.store._database import Database
from deskfleet.store._tables import tasks

SPEC_COLUMNS = tasks.c.spec, tasks.c.uses_login
"""What `TaskSpecs.load` takes."""

_MAX_CACHED = 64


class TaskSpecs:
    """Turns tasks into columns of their rows, and back. Call it outside any transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._blobs = Blobs(database)
        self._login = lru_cache(_MAX_CACHED)(self._read_login)
        self._digests: dict[str, list[str | None]] = {}

    def put_logins(self, batch: str, work: Sequence[Task]) -> dict[str, str]:
        """Stores the tasks' logins, and returns each one's digest by its name."""
        return {
            login.name: self._blobs.put(batch, login.model_dump_json().encode())
            for login in logins_of(work)
        }

    def load(self, spec: str, uses_login: str | None) -> Task:
        task = Task.model_validate_json(spec)
        return task.model_copy(update={"login": self._login(uses_login)}) if uses_login else task

    def logins(self, batch: str) -> dict[str | None, Login | None]:
        """The logins of a batch that is stored whole, by digest. None is for tasks without one."""
        if (digests := self._digests.get(batch)) is None:
            digests = self._database.with_retry(lambda: self._read_digests(batch))
            self._digests = dict([*self._digests.items(), (batch, digests)][-_MAX_CACHED:])
        return {digest: self._login(digest) if digest else None for digest in digests}

    def _read_digests(self, batch: str) -> list[str | None]:
        query = select(tasks.c.uses_login).where(tasks.c.batch == batch, tasks.c.login.is_(None))
        with self._database.read() as connection:
            return list(connection.scalars(query.distinct()))

    def _read_login(self, digest: str) -> Login:
        content = self._blobs.get(digest)
        if content is None or blob_digest(content) != digest:
            cause = "A login of the batch is missing from the database, or damaged."
            raise HostError(cause, "Run its manifest again.")
        return Login.model_validate_json(content)


def spec_columns(task: Task, logins: dict[str, str]) -> dict[str, str | None]:
    """`logins` is what `put_logins` returned."""
    return {
        "spec": task.model_dump_json(by_alias=True, exclude={"login"}),
        "uses_login": logins[task.login.name] if task.login else None,
    }
