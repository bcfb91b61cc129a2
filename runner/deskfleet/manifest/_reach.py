"""An address that the task could never reach is found before anything boots."""

from dataclasses import replace
from functools import lru_cache

from deskfleet.manifest._section import Mistake
from deskfleet.manifest._yaml import Keys
from deskfleet_network.allowlist import Endpoint, Rules, parse_address


@lru_cache(maxsize=256)
def check_reachable(start: Endpoint, rules: Rules, at: Keys) -> None:
    host, port = start
    if not rules.permits(host, port):
        if replace(rules, deny=()).permits(host, port):
            raise Mistake(f"`egress.deny` refuses {host}", "Remove it from that list.", at=at)
        entry = str(start).removesuffix(":80").removesuffix(":443")
        raise Mistake(
            "the task's own egress list would refuse this address",
            f"Add `{entry}` to `egress.allow`.",
            at=at,
        )
    address = parse_address("127.0.0.1" if host == "localhost" else host)
    if address and not rules.override(host, port) and not rules.admits(address, port):
        cure = f"Add `{address}` to `egress.private`."
        if address.is_loopback:
            cure = f'Allow a name instead, with `resolve: {{app.example: "{start}"}}` in `egress`.'
        raise Mistake(f"{host} is not a public address, so it would be refused", cure, at=at)
