"""The three applications, each served on loopback with data of its own.

`python -m tests.applications.servers roundup` serves one until Ctrl-C, to try its manifests on.
"""

import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
from abc import abstractmethod
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from tests.applications import install
from tests.applications.install import HERE, PASSWORD
from tests.firecracker.emulator.disks import run
from tests.support.cli import wait_until
from tests.support.egress import Authority


class Application(ExitStack):
    """A running server. `folder` holds its data, and copies of its manifests that point at it."""

    name: str
    usual_port: int
    database: Path

    def __init__(self):
        super().__init__()
        self.port = free_port()
        self.programs = install.environment() / "bin"

    @abstractmethod
    def prepare(self):
        """Makes the application's data, and returns the command that serves it."""

    def __enter__(self):
        with ExitStack() as started:
            self.folder = Path(started.enter_context(tempfile.TemporaryDirectory()))
            shutil.copytree(HERE / self.name, self.folder, dirs_exist_ok=True)
            for manifest in self.folder.glob("*.yaml"):
                address = f"127.0.0.1:{self.usual_port}"
                manifest.write_text(manifest.read_text().replace(address, f"127.0.0.1:{self.port}"))
            command, log = list(map(str, self.prepare())), self.folder / "server.log"
            with log.open("w") as output:
                server = subprocess.Popen(command, cwd=self.folder, stdout=output, stderr=output)
            started.enter_context(server)
            started.callback(server.kill)
            wait_until(lambda: server.poll() is not None or is_listening(self.port))
            assert server.poll() is None, log.read_text()
            self.push(started.pop_all())
        return self

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.database, timeout=30)) as connection, connection:
            return connection.execute(statement, values).fetchall()


class Roundup(Application):
    name, usual_port = "roundup", 8917

    def prepare(self):
        self.database = self.folder / "tracker/db/db"
        shutil.copytree(install.roundup_tracker(), self.folder / "tracker")
        options = ["-n", "127.0.0.1", "-p", self.port, "-t", "thread", f"t={self.folder}/tracker"]
        if os.getuid():
            return [self.programs / "python", self.programs / "roundup-server", *options]
        # Roundup does not serve as root, and `nobody` may not read root's Python and cache.
        [package] = self.programs.parent.glob("lib/*/site-packages/roundup")
        shutil.copytree(package, self.folder / "roundup")
        shutil.copy(self.programs / "roundup-server", self.folder)
        self.folder.chmod(0o755)
        run("chown", "-R", "nobody:nogroup", self.folder / "tracker")
        return ["/usr/bin/python3", "roundup-server", "-u", "nobody", "-g", "nogroup", *options]

    def admin(self, *arguments):
        program = [self.programs / "python", self.programs / "roundup-admin"]
        return run(*program, "-i", self.folder / "tracker", *arguments).strip()


class Tryton(Application):
    name, usual_port = "tryton", 8000

    def prepare(self):
        self.database = Path(shutil.copy(install.tryton_database(), self.folder))
        self.authority = Authority(
            self.folder, ["erp.example"]
        )  # The session's cookie is `Secure`.
        (self.folder / "trytond.conf").write_text(
            f"[database]\nuri = sqlite://\npath = {self.folder}\n"
            f"[web]\nlisten = 127.0.0.1:{self.port}\nroot = {install.tryton_client()}\n"
            "[ssl]\ncertificate = site.pem\nprivatekey = site.pem\n"
        )
        program = [self.programs / "python", self.programs / "trytond"]
        return [*program, "--config", "trytond.conf", "--database", "erp"]


class Streamlit(Application):
    name, usual_port = "streamlit", 8501

    def prepare(self):
        self.database = self.folder / "claims.sqlite"
        self.sql("CREATE TABLE claims (claim, employee, category, amount REAL, state)")
        (self.folder / "password").write_text(PASSWORD)
        settings = {
            "server.address": "127.0.0.1",
            "server.port": self.port,
            "server.headless": "true",
            "server.fileWatcherType": "none",
            "browser.gatherUsageStats": "false",
            "browser.serverAddress": "claims.example",
            "browser.serverPort": 80,
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        return [self.programs / "python", "-m", "streamlit", "run", "app.py", *options]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


if __name__ == "__main__":
    kinds = {kind.name: kind for kind in Application.__subclasses__()}
    if len(sys.argv) != 2 or sys.argv[1] not in kinds:
        sys.exit(f"Name one application: {', '.join(kinds)}.")
    with kinds[sys.argv[1]]() as application, suppress(KeyboardInterrupt):
        print(
            f"Serving on 127.0.0.1:{application.port} until Ctrl-C. The password is {PASSWORD!r}."
        )
        print(f"Its data and manifests are in {application.folder}", flush=True)
        signal.pause()
