"""`Store`, the entry point to the database."""

from functools import cached_property
from typing import TYPE_CHECKING, Self

from sqlalchemy import select

from deskfleet.errors import HostError
from deskfleet.settings import Settings
from deskfleet.store._accounts import Accounts
from deskfleet.store._approvals import Approvals
from deskfleet.store._attachments import Attachments
from deskfleet.store._blobs import Blobs
from deskfleet.store._breakers import Breakers
from deskfleet.store._connect import check_schema, open_database
from deskfleet.store._deliveries import Deliveries
from deskfleet.store._history import History
from deskfleet.store._hosts import Hosts
from deskfleet.store._identity import home_id
from deskfleet.store._jobs import Jobs
from deskfleet.store._logs import LogCopy, Logs
from deskfleet.store._pauses import Pauses
from deskfleet.store._queue import Queue
from deskfleet.store._reports import Reports
from deskfleet.store._results import Results
from deskfleet.store._routines import Routines
from deskfleet.store._runs import Runs
from deskfleet.store._sql import NOW
from deskfleet.store._submissions import Submissions
from deskfleet.store._tokens import Tokens
from deskfleet.store._totp import TotpSteps
from deskfleet.store._workers import Workers
from deskfleet.store._writes import Writes

if TYPE_CHECKING:
    from deskfleet.store._batches import Batches


class Store:
    """An open database, with one attribute for each group of tables.

    Every method blocks, so the event loop calls it in a thread.
    """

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
        self.home = home_id(settings.home) if self.shared else "own"
        """What this home is called in the database."""
        self._database = open_database(settings)
        self.accounts = Accounts(self._database)
        self.approvals = Approvals(self._database)
        self.blobs = Blobs(self._database)
        self.breakers = Breakers(self._database)
        self.attachments = Attachments(self._database)
        self.deliveries = Deliveries(self._database)
        self.history = History(self._database)
        self.pauses = Pauses(self._database)
        self.hosts = Hosts(self._database)
        self.jobs = Jobs(self._database)
        self.logs = Logs(self._database)
        self.reports = Reports(self._database)
        self.results = Results(self._database)
        self.queue = Queue(self._database)
        self.routines = Routines(self._database)
        self.runs = Runs(self._database)
        self.submissions = Submissions(self._database)
        self.tokens = Tokens(self._database)
        self.totp_steps = TotpSteps(self._database)
        self.workers = Workers(self._database)
        self.writes = Writes(self._database)

    @cached_property
    def batches(self) -> "Batches":
        from deskfleet.store._batches import Batches  # it needs the manifest, and `kill` does not

        return Batches(self._database, self.home)

    def now(self) -> float:
        """The time by the database's clock, which every stored time comes from."""

        def ask() -> float:
            with self._database.read() as connection:
                return connection.execute(select(NOW)).scalar_one()

        return self._database.with_retry(ask)

    def remote_log_copy(self, run: str) -> LogCopy | None:
        """The database's copy of a run's audit log, unless this home wrote the original."""
        copy = self.logs.get(run) if self.shared else None
        return copy if copy and copy.home != self.home else None

    def check_schema(self) -> None:
        """Raises SchemaError if the database has been upgraded since this process opened it."""
        check_schema(self._database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()
