"""The parts of one run that a secret passes through, with nothing in front of them."""

from deskfleet.agent._inspector import ProxyAbort, RequestInspector
from deskfleet.agent._login import LoginMonitor
from deskfleet.checks import CheckContext
from deskfleet.writes import WriteGuard

SEED = "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP"


class SecretRun:
    """A task's vault, login monitor and inspector. A dry run guards every host."""

    def __init__(self, task, settings, *, tries=None, dry_run=False):
        context = CheckContext.from_settings(task, settings)
        self.vault, self.abort = context.vault, ProxyAbort()
        self.logins = LoginMonitor(self.vault, tries)
        guard = WriteGuard(task, "r", None, context, lambda event: None, None, dry_run=dry_run)
        self.inspector = RequestInspector(
            task, guard, self.vault, context.cookies, self.logins, self.abort
        )
