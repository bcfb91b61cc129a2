"""Where a task's traffic may go."""

from typing import TYPE_CHECKING

from pydantic import PositiveInt

from deskfleet.manifest._section import Section

if TYPE_CHECKING:
    from deskfleet_network.allowlist import Rules


class EgressSpec(Section):
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    resolve: dict[str, str] = {}
    """The address to dial for a name, which is how a local server is reached."""
    private: tuple[str, ...] = ()
    """Intranet ranges that allowed names may resolve to."""
    max_connections: PositiveInt = 10_000
    max_bytes: PositiveInt = 2 * 1024**3

    def rules(self) -> "Rules":
        from deskfleet_network.allowlist import Rules

        return Rules.parse(
            allow=self.allow, deny=self.deny, resolve=self.resolve, private=self.private
        )
