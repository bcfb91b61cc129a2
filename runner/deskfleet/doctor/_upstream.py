"""A company's proxy and authorities, as the settings give them. Nothing is dialled."""

from deskfleet.errors import DeskfleetError
from deskfleet.outbound import Outbound
from deskfleet.sandbox.base import Finding
from deskfleet.settings import Settings

_SUBJECT = "upstream proxy"


def inspect_upstream(settings: Settings) -> list[Finding]:
    outbound = Outbound.of(settings)
    try:
        outbound.check()
    except DeskfleetError as error:
        return [Finding(_SUBJECT, False, error.cause, error.cure)]
    if proxy := outbound.proxy():
        return [Finding(_SUBJECT, True, f"Set, but not tried: {proxy.address}.")]
    if name := outbound.ignored_variable():
        cure = f"If sites need the proxy, set `upstream_proxy` in {settings.home}/config.yaml."
        return [Finding(_SUBJECT, True, f"{name} is set, but tasks reach sites directly.", cure)]
    return []
