"""A runner that is root starts the keeper itself, with no `setup` and no sudo."""

import os
import signal
from pathlib import Path

from tests.firecracker.inside.jail import Jailed, status, traces


class TestTheJail(Jailed):
    def test_the_jail_holds_no_other_file(self, jail):
        held = {path.name for path in (jail.process / "root").iterdir()}
        assert held == {
            *("kernel", "initrd", "disk", "scratch", "sockets"),
            *("firecracker", "firecracker.pid", "dev", "run"),
        }
        assert (jail.process / "environ").read_bytes() == b""

    async def test_nothing_is_left_after_the_keeper_gets_sigkill(self, jail, before):
        init = Path("/proc", *jail.status["PPid"])
        os.kill(int(*status(init)["PPid"]), signal.SIGKILL)
        assert "signal 9" in await jail.sandbox.keeper.ended()
        assert traces() == before
