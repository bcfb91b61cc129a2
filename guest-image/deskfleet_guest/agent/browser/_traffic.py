"""A tab's latest requests. No header or body is kept, since those hold cookies and passwords."""

from dataclasses import dataclass

from deskfleet_guest.agent.browser._pipe import Json

KEPT = 500
_URL_LENGTH = 500


@dataclass
class Exchange:
    method: str
    url: str
    kind: str
    began: float
    status: int | None = None
    media_type: str = ""
    error: str = ""
    seconds: float | None = None
    """None until it has ended."""
    told: bool = False

    def __str__(self) -> str:
        answer = [str(self.status or ""), self.media_type, self.error and f"failed: {self.error}"]
        timing = "pending" if self.seconds is None else f"{self.seconds * 1000:.0f} ms"
        return f"{self.method} {self.url} [{self.kind}] {' '.join(filter(None, [*answer, timing]))}"


class Traffic:
    """It is made from events that settling needs anyway, so a page cannot tell that it is kept."""

    def __init__(self) -> None:
        self._exchanges: dict[object, Exchange] = {}
        self._dropped = 0

    def find(self, request_id: str) -> Exchange | None:
        return self._exchanges.get(request_id)

    def take(self) -> tuple[list[str], int]:
        """What has begun or ended since the last call, and how much of that was dropped."""
        fresh = [exchange for exchange in self._exchanges.values() if not exchange.told]
        for exchange in fresh:
            exchange.told = True
        dropped, self._dropped = self._dropped, 0
        return [str(exchange) for exchange in fresh], dropped

    def note(self, method: str, params: Json) -> None:
        key = params.get("requestId", "")
        exchange = self._exchanges.get(key)
        if method == "Network.requestWillBeSent":
            if exchange and "redirectResponse" in params:
                exchange.status = params["redirectResponse"]["status"]
                _end(exchange, params)
                self._exchanges[object()] = self._exchanges.pop(key)  # the next hop takes its id
            self._begin(key, params)
        elif exchange and method == "Network.responseReceived":
            response = params["response"]
            exchange.status, exchange.media_type = response["status"], response["mimeType"][:100]
        elif exchange and method in ("Network.loadingFinished", "Network.loadingFailed"):
            exchange.error = exchange.error or params.get("errorText", "")
            _end(exchange, params)

    def _begin(self, key: str, params: Json) -> None:
        request, kind = params["request"], params.get("type", "other").lower()
        url = request["url"][:_URL_LENGTH]
        self._exchanges[key] = Exchange(request["method"][:20], url, kind, params["timestamp"])
        while len(self._exchanges) > KEPT:
            self._dropped += not self._exchanges.pop(next(iter(self._exchanges))).told


def _end(exchange: Exchange, params: Json) -> None:
    exchange.seconds, exchange.told = max(0, params["timestamp"] - exchange.began), False
