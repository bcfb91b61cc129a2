"""Tries each candidate for `signed_in` and for the receipt against the site, and keeps the best."""

import json
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from deskfleet.checks import (
    CheckContext,
    Document,
    FetchError,
    Receipt,
    fetch,
    look_up_record,
    probe_session,
)
from deskfleet.draft._html_record import html_expectations, ways_to_say_absent
from deskfleet.draft._joined_read import joined_reads
from deskfleet.draft._json_record import Expected, json_expectations
from deskfleet.draft._login import signed_in_candidates
from deskfleet.draft._manifest import DraftManifest
from deskfleet.draft._replay import Http, Replayer, names_a_column, texts_in
from deskfleet.draft._runs import DraftSession
from deskfleet.draft._sample import Line, Sample
from deskfleet.draft._traffic import Exchange
from deskfleet.errors import InputError
from deskfleet.manifest import Check, Task
from deskfleet.settings import Settings
from deskfleet.util.urls import endpoint_of
from deskfleet.writes import Allowed, UndeclaredRequestRules, WriteMismatch, match_request

_MAX_PROBES = 24
_MAX_READS = 16
_MAX_EXPECTATIONS = 4
_ABSENT = ("absent", "unlisted")
_PAGING = re.compile(r"\W*(page\w*|per_?page|size|limit|offset|start\w*|top|skip)=", re.IGNORECASE)


@dataclass(frozen=True)
class Trials:
    """Asks the site as a run would, with the session of the watched sign-in."""

    settings: Settings
    session: DraftSession | None
    replayer: Replayer

    async def find_signed_in(
        self, draft: DraftManifest, exchanges: Sequence[Exchange]
    ) -> tuple[Http, bool] | None:
        """A check that passes with the session and fails without, and whether it names the user."""
        assert self.session and draft.login
        candidates = signed_in_candidates(exchanges, draft.login.user, self.replayer)
        if draft.receipt:  # the session must be probed where the receipt uses it
            candidates = [each for each in candidates if _host(each[0]) == _host(draft.receipt)]
        for http, names_user in candidates[:_MAX_PROBES]:
            with suppress(InputError):
                manifest = replace(draft, signed_in=http).load(draft.cells.sample.lines)
                account = manifest.logins[draft.options.site].accounts[0]
                context = CheckContext.from_settings(account.task, self.settings)
                without = await probe_session(account.signed_in, context, self.session.signed_out())
                if without.state == "signed_out":
                    session = await self.session.signed_in()
                    if (
                        await probe_session(account.signed_in, context, session)
                    ).state == "signed_in":
                        return http, names_user
        return None

    async def find_receipt(
        self, draft: DraftManifest, exchanges: Sequence[Exchange]
    ) -> DraftManifest | None:
        """The draft with the receipt that proves most columns. A search beats a whole list."""
        best: DraftManifest | None = None
        for request in islice(self._reads(draft, exchanges), _MAX_READS):
            if best and best.receipt and not names_a_column(request):
                break
            with suppress(InputError, FetchError):
                async for found in self._receipts(
                    draft, request, self._before(draft, request, exchanges)
                ):
                    if best is None or len(found.shown) > len(best.shown):
                        best = found
                    break
        return best

    def _reads(self, draft: DraftManifest, exchanges: Sequence[Exchange]) -> Iterator[Http]:
        """Reads with the key in them, the latest first, and then lists that showed the key."""
        assert draft.write
        sample, saved_at = draft.cells.sample, exchanges.index(draft.write.exchange)
        by_key: list[Http] = []
        lists: list[Http] = []
        for n, exchange in reversed(list(enumerate(exchanges))):
            for request in self.replayer.requests(exchange):
                if names_a_column(request):
                    by_key += joined_reads(request, exchange, exchanges[saved_at:], draft.cells)
                    # Only its name says that a POST is a read, so it is not sent again in vain.
                    is_get = not exchange.parsed.unsafe_methods
                    by_key += [request] * (is_get or _shows_key(exchange, sample))
                elif n > saved_at and _is_whole_list(request):
                    lists += [request] * _shows_key(exchange, sample)
        session: Http = {"session": True} if self.session else {}
        return iter({json.dumps(each): each | session for each in (*by_key, *lists)}.values())

    def _before(
        self, draft: DraftManifest, request: Http, exchanges: Sequence[Exchange]
    ) -> list[Expected]:
        """What this request was seen to show of the row before anything was saved."""
        assert draft.write
        asked = {name: value for name, value in request.items() if name != "session"}
        return [
            expected
            for each in exchanges[: exchanges.index(draft.write.attempts[0])]
            if asked in self.replayer.requests(each)
            for expected in islice(_expectations(each.page, draft), _MAX_EXPECTATIONS)
            if expected.is_listed or len(expected.used) > 1  # a page may repeat the search
        ]

    async def _receipts(
        self, draft: DraftManifest, request: Http, before: Sequence[Expected]
    ) -> AsyncIterator[DraftManifest]:
        """Each receipt with this request that the save made true, and that no other row passes."""
        assert draft.write
        draft, sample = replace(draft, signed_in={"url": _origin(request)}), draft.cells.sample
        page = await self._page(replace(draft, receipt=request), sample.lines)
        for expected in islice(_expectations(page, draft), _MAX_EXPECTATIONS):
            if any(map(self.replayer.must_hide, texts_in(expected.keys))):
                continue
            if not (names_a_column(request) or expected.is_listed):
                continue
            place = expected.keys.get("selector")
            earlier = [each for each in before if each.keys.get("selector") == place]
            if any(_columns(expected) <= _columns(each) for each in earlier):
                continue
            plain = replace(draft, receipt=request | expected.keys, shown=expected.used)
            if (found := await self._look_up(plain, sample.lines)).answer != "present":
                continue
            receipt = dict(plain.receipt or {})
            if any(each["value"] is None for each in found.values.values()):
                del receipt["capture"]
            absents = []
            if page.is_html and names_a_column(request):
                empty = await self._page(plain, sample.unentered()[-1])
                ways = ways_to_say_absent(page, empty, str(receipt.get("selector", "")))
                absents = [w for w in ways if not any(map(self.replayer.must_hide, texts_in(w)))]
            for extra in [*({"absent": each} for each in absents[:2]), {}]:
                whole = replace(plain, receipt=receipt | extra)
                if (others := await self._other_rows(whole)) is not None:
                    yield replace(whole, is_update=bool(earlier) or others == {"mismatched"})

    async def _other_rows(self, draft: DraftManifest) -> set[str] | None:
        """What the receipt says of other rows of the file. None if it cannot tell rows apart.

        Some may be at the site already. If all are, it is more likely to show what was there.
        """
        sample = draft.cells.sample
        own, *others, made_up = [
            (await self._look_up(draft, lines)).answer
            for lines in (sample.lines, *sample.unentered())
        ]
        answers = set[str](others)
        is_clear = "cannot_tell" not in answers and answers != {"present"}
        return answers if own == "present" and made_up in _ABSENT and is_clear else None

    async def _page(self, draft: DraftManifest, lines: Sequence[Line]) -> Document:
        check, context = self._receipt_of(draft, lines)
        assert check.http
        session = await self.session.signed_in() if self.session else None
        fetched = await fetch(check.http, replace(context, session=session))
        return Document.from_response(fetched.response)

    async def _look_up(self, draft: DraftManifest, lines: Sequence[Line]) -> Receipt:
        return await look_up_record(*self._receipt_of(draft, lines), wait=False)

    def _receipt_of(
        self, draft: DraftManifest, lines: Sequence[Line]
    ) -> tuple[Check, CheckContext]:
        task = draft.load(lines).tasks[0]
        receipt = task.writes[0].receipt
        assert receipt
        return receipt, CheckContext.from_settings(task, self.settings, self.session)


def refused_by_rules(task: Task, exchanges: Sequence[Exchange], saved: Exchange) -> list[Exchange]:
    """The watched requests that a run of the task would not get through the proxy as they did."""
    rules, refused = UndeclaredRequestRules(task, dry_run=False), []
    for exchange in exchanges:
        try:
            write = match_request(exchange.parsed, task.writes)
        except WriteMismatch:
            refused += [exchange] * (not exchange.was_refused)
            continue
        is_allowed = write or isinstance(rules.check(exchange.parsed, has_secret=False), Allowed)
        if not is_allowed or (exchange is saved and not write):
            refused.append(exchange)
    return refused


def _expectations(page: Document, draft: DraftManifest) -> Iterator[Expected]:
    assert draft.write
    if page.is_html:
        return html_expectations(page, draft.cells, draft.write)
    try:
        return json_expectations(json.loads(page.source), draft.cells, draft.write)
    except (ValueError, RecursionError):
        return iter(())


def _columns(expected: Expected) -> set[str]:
    return {found.column for found in expected.used}


def _shows_key(exchange: Exchange, sample: Sample) -> bool:
    texts = exchange.page.text, exchange.page.source
    return any(sample.row[column] in text for column in sample.key for text in texts)


def _is_whole_list(request: Http) -> bool:
    """Not so if it may pick records by an id, since it would then never list another row's."""
    path, _, query = str(request["url"]).removeprefix(_origin(request)).partition("?")
    picks = [pair for pair in query.split("&") if not _PAGING.match(pair)]
    has_id = any(re.search(r"\d", each) for each in (re.sub(r"/v\d+", "", path), *picks))
    return not (has_id or "body" in request or "form" in request)


def _origin(request: Http) -> str:
    return "/".join(str(request["url"]).split("/")[:3])


def _host(request: Http) -> str:
    return endpoint_of(_origin(request)).host
