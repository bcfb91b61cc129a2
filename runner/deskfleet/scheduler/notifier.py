"""Reports a batch's waits, pauses and end to the operator and to the webhook."""

from collections.abc import Callable, Mapping

from deskfleet.approvals import WebhookSender
from deskfleet.scheduler.dispatcher import Paused, Waiting

_WEBHOOK_FLUSH_SECONDS = 8
"""How long the webhook is retried after the batch's end."""


class BatchNotifier:
    """Sends one batch's news to `notify`, a line at a time, and as `batch.*` webhook messages."""

    def __init__(
        self, batch: str, name: str | None, webhooks: WebhookSender, notify: Callable[[str], None]
    ) -> None:
        self._subject = {"batch": batch, "name": name}
        self._webhooks = webhooks
        self._notify = notify
        self._announced: set[Waiting] = set()

    def waiting(self, waiting: Waiting) -> None:
        """Each kind of wait is announced once."""
        if waiting not in self._announced:
            self._announced.add(waiting)
            self._notify(f"Waiting for {waiting.what}.")

    def paused(self, paused: Paused) -> None:
        self._notify(f"The batch is {paused.message or paused.reason}. {paused.cure}")
        self._webhooks.send("batch.held", self._subject | {"reason": paused.reason})

    async def ended(self, reason: str | None, counts: Mapping[str, int], exit_code: int) -> None:
        """Sends `batch.ended`, and closes the webhook sender."""
        data = {"reason": reason, "counts": dict(counts), "exit_code": exit_code}
        self._webhooks.send("batch.ended", {**self._subject, **data})
        await self._webhooks.close(_WEBHOOK_FLUSH_SECONDS)
