"""The manifest as it is being drafted: what is known so far, and its YAML with comments."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from deskfleet.draft._cells import Cells, Found
from deskfleet.draft._login import DraftedLogin
from deskfleet.draft._options import DraftOptions
from deskfleet.draft._replay import Http
from deskfleet.draft._rules import RequestRules
from deskfleet.draft._sample import Line
from deskfleet.draft._write import DraftedWrite, write_name
from deskfleet.manifest import Manifest, load_manifest
from deskfleet.manifest.writing import Noted, literal, to_yaml
from deskfleet.providers import guess_provider
from deskfleet.util.urls import endpoint_of
from deskfleet_network.allowlist import DEFAULT_PORTS

DEFAULT_MODEL = "claude-sonnet-5-6"

_OfTheWrite = Literal["write", "key", "require", "rejected", "receipt"]
_OfTheLogin = Literal["login", "secrets", "signed_in"]
Topic = Literal["model", "allow", "unsafe", "for_each", "routine"] | _OfTheWrite | _OfTheLogin
"""The key of the manifest that a doubt is about."""

_STEPS = 60
_STEPS_A_CELL = 6


@dataclass(frozen=True)
class DraftManifest:
    """Each part is left out until it is known, and what is there always loads."""

    options: DraftOptions
    cells: Cells
    login: DraftedLogin | None = None
    signed_in: Http | None = None
    write: DraftedWrite | None = None
    rules: RequestRules = field(default_factory=RequestRules)
    receipt: Http | None = None
    shown: Sequence[Found] = ()
    """The columns that the receipt expects."""
    is_update: bool = False
    """Whether the record was there before the write."""
    routines: Mapping[str, str] = field(default_factory=dict)
    """The texts of those that were learnt, for the `task` and its `login`."""
    needs_model: bool = True
    doubts: Sequence[tuple[Topic, str]] = ()
    tried: Sequence[str] = ()

    def doubting(self, topic: Topic, doubt: str) -> "DraftManifest":
        return replace(self, doubts=[*self.doubts, (topic, doubt)])

    def having_tried(self, fact: str) -> "DraftManifest":
        return replace(self, tried=[*self.tried, fact])

    @property
    def used(self) -> list[Found]:
        """The columns that the write and its receipt prove."""
        return [*(self.write.fields.values() if self.write else ()), *self.shown]

    def load(self, lines: Sequence[Line] | None = None, **task: object) -> Manifest:
        """Loads it, with the task of these lines in place of the file's. Raises InputError."""
        return load_manifest(self.options.out, text=self.text(lines, **task))

    def text(self, lines: Sequence[Line] | None = None, **task: object) -> str:
        document: dict[str, object] = {"version": 1}
        if authorities := self.options.authorities:
            document["images"] = {"default": {"authorities": list(map(self._path, authorities))}}
        document["defaults"] = self._defaults()
        if self.login:
            document["logins"] = {self.options.site: self._noted("login", self._login(self.login))}
        document["tasks"] = [self._task(lines) | task]
        heading = ["Drafted by `deskfleet draft`, from one row that was entered while it watched."]
        heading += ["Tried against the site:", *(f"- {fact}" for fact in self.tried)]
        heading += ["Read each comment that starts with UNSURE before you run it on real data."]
        return to_yaml(document, heading)

    def _defaults(self) -> dict[str, object]:
        options, sample = self.options, self.cells.sample
        urls = filter(None, (options.url, options.login_url))
        hosts = [*map(_allow_entry, urls), *options.allow, *options.resolve]
        egress: dict[str, object] = {
            "allow": self._noted("allow", [*dict.fromkeys(hosts)], "Every other host is refused.")
        }
        if options.resolve:
            egress["resolve"] = dict(options.resolve)
        if options.private:
            egress["private"] = list(options.private)
        if reads := self.rules.reads:
            egress["reads"] = Noted(reads, ["POSTs that, by their names, change nothing."])
        if unsafe := self.rules.unsafe:
            egress["unsafe"] = self._noted("unsafe", unsafe)
        name = options.model or DEFAULT_MODEL
        model = {"provider": guess_provider(name), "name": name}
        if not (options.model or self.needs_model):
            model = {"provider": "script"}
        defaults = {
            "model": self._noted("model", model),
            "interface": options.interface,
            "policy": Noted({"preset": "unattended"}, ["Nobody is asked to approve an action."]),
        }
        steps = _STEPS_A_CELL * len(sample.columns) * max(map(len, sample.tasks))
        limits = {"limits": {"steps": steps, "seconds": 10 * steps}} if steps > _STEPS else {}
        return {**defaults, **limits, "egress": egress}

    def _login(self, login: DraftedLogin) -> dict[str, object]:
        options = self.options
        entry: dict[str, object] = {"start_url": literal(options.login_url or options.url)}
        secrets = {name: self._source(name) for name in (*options.secrets, *login.places)}
        for name, place in login.places.items():
            secrets[name] |= {"url": place.url, "field": literal(place.field)}
        user = "${secrets.user}" if "user" in secrets else literal(login.user or "")
        prompt = f"Sign in as {user}" if user else "Sign in"
        if "password" in secrets:
            prompt += " with the password ${secrets.password}"
            prompt += " and the code ${secrets.code}" * ("code" in secrets)
            comment = "The proxy puts each value into this one field. The model never gets it."
            entry |= {
                "prompt": f"{prompt}.",
                "secrets": self._noted("secrets", secrets, comment),
            }
        else:
            entry |= {"by": "person", "prompt": f"{prompt}."}
        if "login" in self.routines and "by" not in entry:
            entry["routine"] = options.routine_files["login"].name
        check = {"http": self.signed_in or {"url": literal(options.url)}}
        comment = "Passes only while the session is alive."
        return entry | {"signed_in": self._noted("signed_in", check, comment)}

    def _source(self, secret: str) -> dict[str, object]:
        variable = f"{self.options.site}_{'totp_seed' if secret == 'code' else secret}".upper()
        usual = {"totp": {"env": variable}} if secret == "code" else {"env": variable}
        return dict(self.options.secrets.get(secret, usual))

    def _task(self, lines: Sequence[Line] | None) -> dict[str, object]:
        options, sample = self.options, self.cells.sample
        task: dict[str, object] = {
            "id": "-".join(f"${{{column}}}" for column in sample.key),
            "for_each": self._noted("for_each", self._for_each(lines)),
        }
        if self.login:
            task["login"] = options.site
        task |= {"start_url": literal(options.url), "prompt": self.prompt()}
        if "task" in self.routines:
            comment = "Played for each row. A model takes over where the site differs."
            task["routine"] = self._noted("routine", options.routine_files["task"].name, comment)
        else:
            task["prompt"] = self._noted("routine", task["prompt"])
        if self.write:
            task["writes"] = self._noted("write", [self._write(self.write)])
        return task

    def _for_each(self, lines: Sequence[Line] | None) -> object:
        options = self.options
        source: dict[str, object] = {"rows": [dict(line) for line in lines or ()]}
        if lines is None:
            read = {"encoding": options.encoding, "sheet": options.sheet}
            source = {"file": self._path(options.rows)} | {k: v for k, v in read.items() if v}
        if group_by := self.cells.sample.group_by:
            source["group_by"] = list(group_by)
        if columns := self.cells.declared(self.used):
            source["columns"] = Noted(columns, ["How the file writes its dates and numbers."])
        return source["file"] if source.keys() == {"file"} else source

    def prompt(self) -> list[object]:
        """The user's words, and then each column that they do not name."""
        sample = self.cells.sample
        words = self.options.prompt or "Enter this record, and save it once."
        named = [c for c in sample.own_columns if f"${{{c}}}" not in words]
        lines = ["Its lines: ${rows}"] if sample.line_columns and "${rows}" not in words else []
        return [words, *(f"{column}: ${{{column}}}" for column in named), *lines]

    def _write(self, write: DraftedWrite) -> dict[str, object]:
        entry: dict[str, object] = {"name": write_name(write)}
        entry |= ({"kind": "update"} if self.is_update else {}) | write.entry()
        comments: Mapping[Topic, str] = {
            "key": "The proxy sends this request at most once for each key.",
            "require": "It is not sent unless it has these values.",
            "rejected": "How the site refused an attempt while it was watched.",
            "receipt": "The site's own read, which shows whether the record is there.",
        }
        if self.receipt:
            entry |= {"rejected": write.rejected} if write.rejected else {}
            entry["receipt"] = {"http": self.receipt}
        homeless = []
        for topic, comment in comments.items():
            if topic in entry:
                entry[topic] = self._noted(topic, entry[topic], comment)
            else:
                homeless += self._unsure(topic)
        return entry | {"match": Noted(entry["match"], homeless)}

    def _noted(self, topic: Topic, value: object, *comments: str) -> Noted:
        return Noted(value, [*comments, *self._unsure(topic)])

    def _unsure(self, topic: Topic) -> list[str]:
        return [f"UNSURE: {doubt}" for about, doubt in self.doubts if about == topic]

    def _path(self, path: Path) -> str:
        return os.path.relpath(path.parent.resolve() / path.name, self.options.out.parent.resolve())


def _allow_entry(url: str) -> str:
    endpoint = endpoint_of(url)
    is_usual = endpoint.port in DEFAULT_PORTS.values()
    return str(endpoint).removesuffix(f":{endpoint.port}" if is_usual else "")
