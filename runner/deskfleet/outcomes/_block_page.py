"""An upstream proxy may answer in the site's place, with status 200 and the address in its text."""

import re
from urllib.parse import unquote_plus, urlsplit

from deskfleet.manifest import HttpCheck
from deskfleet.outcomes._document import Document
from deskfleet.outcomes._words import plain, shows
from deskfleet_network.proxy import Response

_CURE = (
    "name what only the site writes in `json`, `selector` or `contains`, "
    "or put its host in `upstream_proxy.direct`"
)


def doubt(check: HttpCheck, response: Response, url: str) -> str | None:
    """Why an answer that satisfies the check may still be a block page."""
    if check.json_ is not None or check.fields:
        return None
    if check.selector is None and check.contains is None:
        return f"a status alone may be the upstream proxy's own; {_CURE}"
    page = Document.read(response.body, response.header("Content-Type"))
    wanted = [_decoded(text) for text in (check.text, check.contains) if text is not None]
    for place in [page.text] if check.selector is None else page.select(check.selector):
        rest = _without(url, place)
        if all(shows(rest, text) for text in wanted):
            return None
    return f"only the address matches, which an upstream proxy's block page repeats; {_CURE}"


def _without(url: str, text: str) -> str:
    parts = urlsplit(url)
    pieces = [parts.netloc + parts.path, parts.path, f"?{parts.query}"]
    echoes = [re.escape(_decoded(piece)) for piece in pieces if len(piece) > 1]
    return re.sub("|".join(echoes), " ", _decoded(text), flags=re.IGNORECASE)


def _decoded(text: str) -> str:
    """One spelling of an address that is quoted in JSON, or within another address."""
    return plain(unquote_plus(unquote_plus(text.replace("\\/", "/"))))
