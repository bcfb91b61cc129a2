"""What may go into the log. Text that was typed, or that may quote it, never does."""

import hmac
from urllib.parse import urlsplit

from deskfleet.actions import Action, Hold, Key, Type, typed_by


class Redactor:
    def __init__(self, key: bytes, run: str) -> None:
        self._key = key
        self._run = run

    def text(self, text: str, step: int) -> dict[str, object]:
        """Keyed, as a plain hash of a PIN is no secret; salted, so equal keys do not look equal."""
        message = f"{self._run}\0{step}\0{text}".encode(errors="surrogatepass")
        return {"length": len(text), "hmac": hmac.digest(self._key, message, "sha256").hex()}

    def action(self, action: Action, step: int) -> dict[str, object]:
        fields = action.model_dump(mode="json")
        if isinstance(action, Type):
            fields["text"] = self.text(action.text, step)
        elif isinstance(action, Key | Hold) and (typed := typed_by(action.keys)):
            fields["keys"] = self.text(typed, step)
        return fields

    def address(self, url: str) -> str:
        """Without credentials, query or fragment."""
        try:
            parts = urlsplit(url)
        except ValueError:
            return "invalid:"
        if parts.scheme not in ("http", "https"):
            return f"{parts.scheme}:"
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
