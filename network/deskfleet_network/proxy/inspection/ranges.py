"""Serves a part of a file without giving away a part of a secret.

A secret that straddles the edge of a range could not be recognised. So the server is asked for a
margin on both sides, which is searched and then cut off.
"""

import re
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Self

from deskfleet_network.proxy._errors import RequestFailed
from deskfleet_network.proxy._heads import tokens, without
from deskfleet_network.proxy._redact import StreamRedactor
from deskfleet_network.proxy.inspection.interface import Request
from deskfleet_network.proxy.origin.client import IncomingResponse
from deskfleet_network.proxy.origin.codings import codings_of

_ASKED = re.compile(r"bytes=(?=.*\d)(\d{1,18})?-(\d{1,18})?", re.ASCII)
_GIVEN = re.compile(rb"bytes[ =] *(\d{1,18})-(\d{1,18})/(\d{1,18}|\*)")


@dataclass(frozen=True)
class GuardedRange:
    """The one range that a guest asked for, while there are secrets to hide."""

    first: int | None
    """None if `last` is a number of bytes at the end."""
    last: int | None
    redactor: StreamRedactor

    @classmethod
    def widen(cls, request: Request, redactor: StreamRedactor) -> tuple[Request, Self | None]:
        """The request to send, and the range to cut. For several, the whole file is asked for."""
        header = request.header("range")
        if header is None or not redactor.is_active:
            return request, None
        if not (asked := _ASKED.fullmatch(header)):
            return request.without_header("Range"), None
        first, last = (None if each is None else int(each) for each in asked.groups())
        start = "" if first is None else max(0, first - redactor.longest)
        end = "" if last is None else last + redactor.longest
        widened = request.with_header("Range", f"bytes={start}-{end}")
        widened = widened.with_header("Accept-Encoding", "identity")
        return widened, cls(first, last, redactor.keeping_lengths())

    def narrow(self, response: IncomingResponse) -> IncomingResponse:
        """The response as the guest is to get it. Offsets must hold, so a secret becomes stars."""
        head = response.head
        if head.status != HTTPStatus.PARTIAL_CONTENT:
            return response
        if codings_of(head):
            raise RequestFailed("a part of a compressed file cannot be searched for secrets")
        given = _GIVEN.fullmatch(b",".join(tokens(head.headers, b"content-range")))
        if not given:
            raise RequestFailed("the server did not say which part of the file it sent")
        start, end = int(given[1]), int(given[2])
        total = None if given[3] == b"*" else int(given[3])
        first, last = self._safe_part(start, end, total)
        if first <= last:
            status, span, length = head.status, b"%d-%d" % (first, last), last - first + 1
        elif total is not None and first >= total:
            status, span, length = HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE, b"*", 0
        else:
            raise RequestFailed("the server sent too small a part to search for secrets")
        headers = without(head.headers, {b"content-range"})
        headers.append((b"Content-Range", b"bytes %b/%b" % (span, given[3])))
        shown = replace(head, status=status, reason=b"", headers=headers, length=length)
        body = _cut(self.redactor.stream(response.body), first - start, length, end - start + 1)
        return IncomingResponse(shown, body)

    def _safe_part(self, start: int, end: int, total: int | None) -> tuple[int, int]:
        """What was asked for, less any edge that came without its margin."""
        margin = self.redactor.longest
        first = start + margin if start else 0
        last = end if end + 1 == total else end - margin
        if self.first is None:
            return max(first, end + 1 - (self.last or 0)), last
        return max(first, self.first), last if self.last is None else min(last, self.last)


async def _cut(
    body: AsyncIterator[bytes], skip: int, length: int, size: int
) -> AsyncIterator[bytes]:
    position = 0
    async for part in body:
        yield part[max(0, skip - position) : max(0, skip + length - position)]
        position += len(part)
    if position < size:
        raise RequestFailed("the server sent less of the file than it said")
