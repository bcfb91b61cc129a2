"""What the browser shows in place of a page. Its reader is the model."""

from html import escape

import h11

from deskfleet_network.proxy._peers import Guest
from deskfleet_network.proxy._stops import Failure, Refusal

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>{title}</title>
<link rel="icon" href="data:,">
<body style="font: 20px/1.5 sans-serif; max-width: 40em; margin: 4em auto">
<h1>{title}</h1>
<p>Reason: {reason}.</p>
<p>{advice}</p>
"""
_REFUSED = {
    "title": "Blocked by deskfleet",
    "advice": "The operator set this limit. Trying again will not change it.",
}
_FAILED = {
    "title": "The site did not answer",
    "advice": "If you were submitting something, check whether it arrived before you repeat it.",
}


async def explain(guest: Guest, stop: Refusal | Failure, method: str) -> None:
    """Answer if no answer has begun: a browser resends a request that got only a hang-up."""
    if guest.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
        return
    words = _REFUSED if isinstance(stop, Refusal) else _FAILED
    body = _PAGE.format(reason=escape(str(stop)), **words).encode()
    headers = [
        ("Content-Type", "text/html; charset=utf-8"),
        ("Content-Length", str(len(body))),
        ("Cache-Control", "no-store"),
        ("Connection", "close"),
    ]
    await guest.send(
        h11.Response(status_code=stop.status, reason=stop.status.phrase, headers=headers)
    )
    if method != "HEAD":
        await guest.send(h11.Data(body))
