"""The `logins` key: a sign-in that many tasks share, and the accounts that it is made with."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from deskfleet.manifest.spec.base import FieldError, KeyPath, Section, Text, one_or_many
from deskfleet.manifest.spec.checks import Check
from deskfleet.manifest.spec.egress import RequestRule
from deskfleet.manifest.spec.http_fields import Method
from deskfleet.util.urls import endpoint_of

if TYPE_CHECKING:
    from deskfleet.manifest.spec.task import Task

NO_PROMPT = "Sign in."
"""The prompt of a login `by: person` that has none."""


class SignOutRule(RequestRule):
    """An entry of `sign_out`: requests that would end the session."""

    method: Annotated[tuple[Method, ...], BeforeValidator(one_or_many), Field(min_length=1)] = (
        "GET",
        "HEAD",
        "POST",
        "PUT",
        "PATCH",
        "DELETE",
    )
    """One or several methods."""


class LoginOptions(Section):
    """The keys of a login that are the same for all its accounts."""

    by: Literal["model", "person"] = "model"
    """Who signs in: its `model`, which may be a script, or a `person` in the console."""
    one_session: bool = False
    """Whether the site ends an account's session when that account signs in again."""
    tasks_per_account: PositiveInt | None = None
    """Maximum tasks that use one account at once."""
    sign_out: tuple[SignOutRule, ...] = ()
    """Requests that end the session, beside those that are recognised. They are refused."""
    in_guest: Annotated[tuple[Text, ...], BeforeValidator(one_or_many)] = ()
    """Cookies and storage keys whose real values the page needs."""


class Account(Section):
    """One account of a login, with its values filled in."""

    task: "Task"
    """The sign-in."""
    signed_in: Check
    """An `http` check with `session` set, which passes while the session is alive."""
    identity: str
    """A digest that is the same for this site and account in any batch."""


class Login(LoginOptions):
    """One complete login."""

    name: str
    """Its key under `logins`."""
    accounts: Annotated[tuple[Account, ...], Field(min_length=1)]
    """One account, or a pool of them."""

    def check_hosts(self, checks: Iterable[tuple[KeyPath, Check | None]]) -> None:
        """Refuses a check that uses the session at a host where `signed_in` is not asked.

        That host's own session could end unnoticed, and its empty list would pass for no record.
        """
        for at, check in checks:
            if check and check.http and check.http.session:
                host = endpoint_of(check.http.url).host
                probes = (account.signed_in.http for account in self.accounts)
                if not any(probe and endpoint_of(probe.url).host == host for probe in probes):
                    raise FieldError(
                        f"uses the session at {host}, where `signed_in` of the login "
                        f"`{self.name}` is not asked, so its end there would go unnoticed",
                        f"Point `signed_in` at {host}, or give this check credentials of its own.",
                        at=(*at, "http", "url"),
                    )
