"""Sends approval requests and news of batches to a webhook, signed as Standard Webhooks."""

import asyncio
import base64
import hmac
import importlib
import json
import logging
import os
import time
import uuid
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Self

from deskfleet.errors import InputError
from deskfleet.http.client import HostHttp
from deskfleet.settings import Settings, WebhookSettings
from deskfleet.store import Approval

_log = logging.getLogger(__name__)

_RETRY_DELAYS = (0, 1, 5, 20)
"""Seconds before each try."""
_POST_SECONDS = 10
_MIN_KEY_BYTES = 24
_APPROVAL_FIELDS = ("id", "batch", "run", "task", "step", "action", "rule", "expires")


def signing_key(webhook: WebhookSettings) -> bytes:
    """Reads the webhook's key from the environment. Raises InputError if it is missing or short."""
    name = webhook.secret_env
    cure = f'Run `export {name}="whsec_$(openssl rand -base64 32)"`, and tell the receiver.'
    if not (secret := os.environ.get(name, "").strip()):
        raise InputError(f"A webhook is set, but {name} holds no secret to sign with.", cure)
    try:
        key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if len(key) < _MIN_KEY_BYTES:
        raise InputError(f"{name} is not {_MIN_KEY_BYTES} or more bytes in base64.", cure)
    return key


def signed_headers(key: bytes, message_id: str, timestamp: int, body: bytes) -> dict[str, str]:
    signature = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }


class WebhookSender:
    """Delivers webhook messages in the background, so that no receiver can delay or fail a run.

    With no webhook configured, it does nothing.
    """

    def __init__(
        self,
        webhook: WebhookSettings | None,
        delays: Sequence[float] = _RETRY_DELAYS,
        http: HostHttp | None = None,
    ) -> None:
        self._http = http or HostHttp()
        self._url = webhook.url if webhook else None
        self._key = signing_key(webhook) if webhook else b""
        self._delays = delays
        self._deliveries: set[asyncio.Task[None]] = set()

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        return cls(settings.webhook, http=HostHttp.from_settings(settings))

    def send_approval_request(self, approval: Approval) -> None:
        data = {name: getattr(approval, name) for name in _APPROVAL_FIELDS}
        self._send_in_background(approval.id, "approval.requested", approval.asked, data)

    def send(self, kind: str, data: Mapping[str, object]) -> None:
        self._send_in_background(f"m-{uuid.uuid4().hex}", kind, time.time(), data)

    async def try_once(self, message_id: str, kind: str, data: Mapping[str, object]) -> str | None:
        """Posts once, for a caller that keeps its own retries. Returns what went wrong, if any."""
        assert self._url
        body = _body(kind, time.time(), data)
        headers = signed_headers(self._key, message_id, int(time.time()), body)
        return await _post(self._http, self._url, headers, body)

    def _send_in_background(
        self, message_id: str, kind: str, at: float, data: Mapping[str, object]
    ) -> None:
        if self._url:
            body = _body(kind, at, data)
            delivery = asyncio.create_task(self._deliver(self._url, message_id, body))
            self._deliveries.add(delivery)
            delivery.add_done_callback(self._deliveries.discard)

    async def close(self, timeout: float = 2) -> None:
        """Waits up to `timeout` seconds for deliveries under way, and drops the rest."""
        if self._deliveries:
            _, late = await asyncio.wait(self._deliveries, timeout=timeout)
            for delivery in late:
                delivery.cancel()
            await asyncio.gather(*late, return_exceptions=True)

    async def _deliver(self, url: str, message_id: str, body: bytes) -> None:
        for delay in self._delays:
            await asyncio.sleep(delay)
            headers = signed_headers(self._key, message_id, int(time.time()), body)
            if not (failure := await _post(self._http, url, headers, body)):
                return
        _log.warning("The webhook could not announce %s: %s.", message_id, failure)


def _body(kind: str, at: float, data: Mapping[str, object]) -> bytes:
    timestamp = datetime.fromtimestamp(at, UTC).isoformat()
    return json.dumps({"type": kind, "timestamp": timestamp, "data": data}).encode()


async def _post(http: HostHttp, url: str, headers: dict[str, str], body: bytes) -> str | None:
    """Posts once. Returns what went wrong, if anything, without the URL, which may be a secret."""
    # It is slow to import, and `approve` has no use for it.
    httpx2 = await asyncio.to_thread(importlib.import_module, "httpx2")
    try:
        client = await http.client(httpx2.URL(url))
        async with (
            asyncio.timeout(_POST_SECONDS),
            client,
            client.stream("POST", url, headers=headers, content=body) as response,
        ):
            return None if response.is_success else f"status {response.status_code}"
    except Exception as error:  # a bad port or host name raises more than the client's own errors
        return type(error).__name__
