"""Where a browser may be sent. What is kept reads the same to a rule and to the browser."""

import re
import unicodedata
from urllib.parse import urlsplit

HISTORY_MOVES = ("back", "forward", "reload")
_LONGEST = 4096
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):(?![0-9]+(?:[/?#]|$))", re.IGNORECASE | re.ASCII)
"""`erp.example:8080` begins with a host and its port."""
_FORM = "write it like https://example.com/page, or as back, forward or reload"


def destination(text: str) -> str:
    """An http or https address with its scheme, or one of HISTORY_MOVES."""
    url = text.strip()
    if url.lower() in HISTORY_MOVES:
        return url.lower()
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in url):
        raise ValueError("an address cannot hold a line break, a tab or a control character")
    if not (found := _SCHEME.match(url)):
        url = f"https://{url.removeprefix('//')}"
    elif (scheme := found[1].lower()) in ("http", "https"):
        url = scheme + url[len(scheme) :]
    else:
        raise ValueError(f"only http and https addresses can be opened; {_FORM}")
    if not _has_host(url):
        raise ValueError(f"the address has no valid host; {_FORM}")
    if len(url) > _LONGEST:
        raise ValueError(f"an address has at most {_LONGEST} characters")
    return url


def _has_host(url: str) -> bool:
    """A browser takes a backslash for a slash, and would find a host in `https:///host` too."""
    try:
        parts = urlsplit(url.replace("\\", "/"))
        return bool(parts.hostname) and parts.port != 0 and not re.search(r"\s", parts.netloc)
    except ValueError:
        return False
