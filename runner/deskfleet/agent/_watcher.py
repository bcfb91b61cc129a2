"""`TrafficWatcher`, by which `deskfleet draft` sees all of a run's traffic."""

from typing import Protocol

from deskfleet.secrets import Vault
from deskfleet_network.proxy import ConnectionEvent, Inspector


class TrafficWatcher(Protocol):
    """Is shown a run's connections, requests and responses."""

    def wrap(self, inspector: Inspector, vault: Vault) -> Inspector:
        """The inspector for the proxy to use in place of the run's own, which it must ask."""
        ...

    def on_connection(self, event: ConnectionEvent) -> None: ...
