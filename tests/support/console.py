"""`deskfleet serve` on a free port, with a token for each role."""

import json
from contextlib import ExitStack

import httpx2

from deskfleet.settings import Settings
from deskfleet.store import Store

TOKEN_NAMES = {"run": "runner", "view": "viewer", "approve": "approver", "operate": "operator"}


class ConsoleProcess:
    def __init__(self, deskfleet, *options):
        self.deskfleet = deskfleet
        self.log = deskfleet.home.parent / "serve.log"
        self._options = options
        self._cleanup = ExitStack()

    def __enter__(self):
        home, database = self.deskfleet.home, self.deskfleet.env.get("DESKFLEET_DATABASE_URL")
        settings = Settings(home=home, cache=home, database_url=database)
        self.store = self._cleanup.enter_context(Store(settings))
        self.tokens = {
            role: self.store.tokens.create(name, role, "a test")
            for role, name in TOKEN_NAMES.items()
        }
        self._start()
        return self

    def _start(self):
        with self.log.open("a") as log:
            arguments = "serve", "--port", 0, "--json", *self._options
            self.process = self.deskfleet.start(*arguments, stderr=log)
        line = self.process.stdout.readline()
        assert line, self.log.read_text()
        self.url = json.loads(line)["url"]

    def restart(self):
        """Kills the server, and starts another on a new port."""
        self.process.kill()
        self.process.communicate()
        self._start()

    def __exit__(self, *_):
        self._cleanup.close()
        self.process.terminate()
        self.process.communicate()

    def client(self, role=None):
        client = httpx2.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {self.tokens[role]}"} if role else {},
            timeout=120,
            trust_env=False,
        )
        self._cleanup.callback(client.close)
        return client
