"""The database as a whole. Its methods block, so the event loop calls them in a thread."""

from functools import cached_property
from typing import TYPE_CHECKING, Self

from deskfleet.errors import HostError
from deskfleet.settings import Settings
from deskfleet.store._approvals import Approvals
from deskfleet.store._blobs import Blobs
from deskfleet.store._database import Database
from deskfleet.store._exhibits import Exhibits
from deskfleet.store._holds import Holds
from deskfleet.store._logs import Logs
from deskfleet.store._reports import Reports
from deskfleet.store._runs import Runs
from deskfleet.store._writes import Writes

if TYPE_CHECKING:
    from deskfleet.store._batches import Batches


class Store:
    def __init__(self, settings: Settings) -> None:
        try:
            settings.home.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise HostError(
                f"The home folder {settings.home} cannot be made: {error.strerror}.",
                "Point DESKFLEET_HOME at a folder that you may write to.",
            ) from None
        self.shared = settings.database_url is not None
        """Whether other homes may use this database too."""
        self._database = Database(settings)
        self.approvals = Approvals(self._database)
        self.blobs = Blobs(self._database)
        self.exhibits = Exhibits(self._database)
        self.holds = Holds(self._database)
        self.logs = Logs(self._database)
        self.reports = Reports(self._database)
        self.runs = Runs(self._database)
        self.writes = Writes(self._database)

    @cached_property
    def batches(self) -> "Batches":
        from deskfleet.store._batches import Batches  # it needs the manifest, and `kill` does not

        return Batches(self._database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()
