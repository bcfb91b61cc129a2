"""Reads the top-level `logins` map. Each login is validated once, and shared by its tasks."""

import hashlib
import json
import re
from collections.abc import Set
from dataclasses import replace

from pydantic import ValidationError

from deskfleet.manifest.parse.defaults import with_defaults
from deskfleet.manifest.parse.entry_rows import entry_rows
from deskfleet.manifest.parse.errors import ErrorCollector, Location, ManifestError
from deskfleet.manifest.parse.policy_file import PolicyFiles
from deskfleet.manifest.parse.routine_use import with_routine_row
from deskfleet.manifest.parse.task_builder import TaskBuilder
from deskfleet.manifest.parse.validation import translate_errors
from deskfleet.manifest.parse.value_template import ValueTemplate
from deskfleet.manifest.parse.yaml import Node
from deskfleet.manifest.rows import Row, normalise_column, read_rows
from deskfleet.manifest.spec.base import FieldError, suggest
from deskfleet.manifest.spec.checks import Check
from deskfleet.manifest.spec.egress import check_reachable
from deskfleet.manifest.spec.login import NO_PROMPT, Account, Login, LoginOptions
from deskfleet.manifest.spec.task import Task
from deskfleet.util.urls import endpoint_of

_INHERITED = (
    *("model", "interface", "marks", "screen", "timezone", "locale", "image", "sandbox"),
    *("start_url", "limits", "egress", "policy", "evidence", "secrets"),
)
SIGN_IN_KEYS = ("prompt", *_INHERITED, "routine", "inputs", "setup", "teardown")
"""The keys of a task that a login takes."""
_KEYS = (*SIGN_IN_KEYS, "signed_in", "accounts", *LoginOptions.model_fields)
_CURES = {
    "id": "A login is named by its own key.",
    "launch": "Give it a `start_url`: only a browser's session can be shared.",
    "verify": "Write `signed_in`, which is a login's check.",
    "for_each": "Write `accounts`, for a pool of accounts.",
    "retry": "Remove it: a login that fails is tried once more by itself.",
}
_TASK_ONLY = {*Task.model_fields, *_CURES, "repeat", "matrix"}
_NAME = re.compile(r"\w[\w.-]{0,63}")
_MAX_ACCOUNTS = 1_000
_SIGNED_IN_CURE = (
    "Name a page that only the signed-in get, like "
    '`signed_in: {http: {url: "https://erp.example/me", contains: clerk}}`.'
)
_NO_ROW_CURE = (
    "A login serves every row, so it has no row's columns. Write the value, or add `accounts`."
)


class LoginReader:
    """Makes the logins of one manifest, and records the errors in them."""

    def __init__(
        self,
        builder: TaskBuilder,
        defaults: dict[str, Node],
        files: PolicyFiles,
        errors: ErrorCollector,
    ) -> None:
        self._builder = builder
        self._defaults = {key: defaults[key] for key in _INHERITED if key in defaults}
        self._files = files
        self._errors = errors

    def read(self, name: str, node: Node) -> Login | None:
        """The login, or None if an error was recorded."""
        try:
            return self._login(name, self._files.inline(node))
        except ManifestError as error:
            self._errors.add(error)
            return None

    def _login(self, name: str, node: Node) -> Login | None:
        if not _NAME.fullmatch(name):
            cure = "Use up to 64 letters, digits, `_`, `-` and `.`, like `erp`."
            raise node.error("cannot name a login", cure)
        own = dict(node.entries())
        if unknown := [_unknown_key(key, own[key]) for key in own if key not in _KEYS]:
            self._errors.add(*unknown)
            return None
        options = self._options(
            node, {k: own.pop(k) for k in LoginOptions.model_fields if k in own}
        )
        source = own.pop("accounts", None)
        entry = self._sign_in(replace(node, value=own), _columns(source), options)
        accounts = self._accounts(name, entry, source, options)
        if options.by == "person":
            if "routine" in own:
                raise own["routine"].error("is not for a login `by: person`", "Remove one of them.")
            accounts = tuple(map(_for_a_person, accounts))
        return Login(name=name, accounts=accounts, **dict(options)) if accounts else None

    def _options(self, node: Node, entries: dict[str, Node]) -> LoginOptions:
        templates = [ValueTemplate(key, child) for key, child in entries.items()]
        for template in templates:
            self._errors.add(*template.errors)
            for use in template.uses:
                cause = f"`${{{use.column}}}` cannot stand here"
                raise use.node.error(cause, "Write the value: it holds for every account.")
        row = Row(node.location, {})
        try:
            return LoginOptions.model_validate({t.key: t.fill(row) for t in templates})
        except ValidationError as error:
            *others, last = translate_errors(error, LoginOptions, node)
            self._errors.add(*others)
            raise last from None

    def _sign_in(self, own: Node, columns: Set[str], options: LoginOptions) -> Node:
        """The login's own keys over the defaults that apply to it."""
        entries, defaults = own.entries(), _without_row_values(self._defaults, columns)
        if "signed_in" not in entries:
            raise own.error("`signed_in` is missing", _SIGNED_IN_CURE)
        if "start_url" not in entries | defaults:
            raise own.error("`start_url` is missing", "Add the address of the sign-in page.")
        if options.by == "person":
            if "model" in entries:
                cure = "Remove it, or remove `by: person`."
                raise entries["model"].error("does not go with `by: person`", cure)
            idle = replace(own, value={"provider": replace(own, value="script")})
            defaults |= {"model": idle, "prompt": replace(own, value=NO_PROMPT)}
        elif "model" in defaults and isinstance(model := defaults["model"].value, dict):
            unscripted = {key: child for key, child in model.items() if key != "turns"}
            defaults["model"] = replace(defaults["model"], value=unscripted)
        return with_defaults(own, defaults)

    def _accounts(
        self, name: str, entry: Node, source: Node | None, options: LoginOptions
    ) -> tuple[Account, ...]:
        """One for each row of `accounts`, or none if an error was recorded."""
        declared = entry.find(("secrets",)).value if "secrets" in entry.entries() else {}
        secrets = declared if isinstance(declared, dict) else ()
        inline = source is not None and isinstance(source.value, list)
        templates = [
            ValueTemplate(key, node, secrets, chooses_sources=inline)
            for key, node in entry.entries().items()
        ]
        uses = [use for template in templates for use in template.uses]
        rows = entry_rows(source, uses, entry.location, self._errors, _NO_ROW_CURE)
        if found := [error for template in templates for error in template.errors]:
            self._errors.add(*found)
            return ()
        if source and len(rows) > _MAX_ACCOUNTS:
            raise source.error(f"has more than {_MAX_ACCOUNTS:,} accounts", "Keep fewer.")
        if options.by == "person" and not uses:  # the values only say whose account it is
            rows = [row._replace(values=dict(row.cells)) for row in rows]
        _check_distinct(rows, source or entry)
        accounts = []
        for n, row in enumerate(rows, 1):
            data = {template.key: template.fill(row) for template in templates}
            data["id"] = f"login:{name}:{n}" if len(rows) > 1 else f"login:{name}"
            if account := self._account(name, entry, data, row):
                task = with_routine_row(account.task, entry, uses, [row])
                accounts.append(account.model_copy(update={"task": task}))
        return tuple(accounts) if len(accounts) == len(rows) else ()

    def _account(self, name: str, entry: Node, data: dict[str, object], row: Row) -> Account | None:
        node, task, check = entry.find(("signed_in",)), None, None
        try:
            check = Check.model_validate(data.pop("signed_in"), by_name=False)
        except ValidationError as error:
            self._errors.add(*translate_errors(error, Check, node, row.location))
        try:
            task = self._builder.build(entry, data, row)
        except ValidationError as error:
            self._errors.add(*translate_errors(error, Task, entry, row.location))
        if task is None or check is None:
            return None
        if task.model.is_program:
            cure = "Name a vendor's model or a script, or write `by: person`."
            raise entry.find(("model", "provider")).error("a program cannot sign in", cure)
        return _account(name, task, check, node, row)


def _unknown_key(key: str, node: Node) -> ManifestError:
    if key in _TASK_ONLY:
        return node.error("is not for a login", _CURES.get(key, "Move it to the tasks."))
    return node.error("unknown key", suggest(key, _KEYS))


def _columns(accounts: Node | None) -> set[str]:
    """The names of the values that the accounts give."""
    rows = read_rows(accounts, set()) if accounts else ()
    return {normalise_column(name) for row in rows for name, _ in row.cells}


def _without_row_values(defaults: dict[str, Node], columns: Set[str]) -> dict[str, Node]:
    """The defaults, less each value, secret and rule that is about a task's row."""

    def is_about_a_row(node: Node) -> bool:
        uses = ValueTemplate("", node).uses
        return any(normalise_column(use.column) not in columns for use in uses)

    def kept(entries: dict[str, Node], top: bool) -> dict[str, Node]:
        found = {}
        for key, node in entries.items():
            if top and isinstance(node.value, dict):
                found[key] = replace(node, value=kept(node.value, top=False))
            elif not top and isinstance(node.value, list):
                found[key] = replace(node, value=[n for n in node.value if not is_about_a_row(n)])
            elif not is_about_a_row(node):
                found[key] = node
        return found

    return kept(defaults, top=True)


def _check_distinct(rows: list[Row], source: Node) -> None:
    """Refuses two accounts that would sign in alike, since each would count as one of its own."""
    seen: dict[frozenset[tuple[str, str]], Location] = {}
    for row in rows:
        if first := seen.get(values := frozenset(row.values.items())):
            raise source.error(
                f"an account signs in exactly as the one at {first} does",
                "Give each its own values and use them in the login, like `${user}`.",
                row.location,
            )
        seen[values] = row.location


def _for_a_person(account: Account) -> Account:
    """The account, less what would keep a person from signing in."""
    egress, policy = account.task.egress, account.task.policy
    if policy.person_seconds is None:
        policy = policy.model_copy(update={"person_seconds": policy.approval_seconds})
    changes = {"egress": egress.model_copy(update={"read_only": ()}), "policy": policy}
    return account.model_copy(update={"task": account.task.model_copy(update=changes)})


def _account(name: str, task: Task, check: Check, node: Node, row: Row) -> Account:
    """Joins a sign-in and its check. `node` is that of `signed_in`."""
    if (http := check.http) is None:
        raise node.error("must be an `http` check, since it sends the session", _SIGNED_IN_CURE)
    if "session" in http.model_fields_set and not http.session:
        raise node.find(("http", "session")).error("cannot be turned off here", "Remove it.")
    site, allowed = endpoint_of(http.url), task.egress.allow_list()
    try:
        check_reachable(site, allowed, ())
    except FieldError as error:
        raise node.find(("http", "url")).error(str(error), error.cure) from None
    facts = [
        name,
        str(site),
        str(endpoint_of(task.start_url or http.url)),
        str(allowed.override(*site)),
        sorted((normalise_column(column), value) for column, value in row.values.items()),
        sorted(
            secret.source.model_dump_json(include={"env", "file", "command"})
            for secret in task.secrets.values()
        ),
    ]
    return Account(
        task=task,
        signed_in=Check(http=http.model_copy(update={"session": True})),
        identity=hashlib.sha256(json.dumps(facts).encode()).hexdigest(),
    )
