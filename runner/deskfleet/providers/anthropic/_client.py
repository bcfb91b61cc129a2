"""The SDK's client, and its failures put into words that never hold the key."""

import ssl
from functools import cache
from typing import Any

import anthropic
import httpx2

from deskfleet.errors import HostError, ProviderError
from deskfleet.providers.anthropic._reply import Reply

_MAX_TOKENS = 16_000
"""Thinking counts towards it. The SDK insists on streaming above 21,333."""

_SET_KEY = "Set ANTHROPIC_API_KEY to a valid key."
_CURES = {
    400: "Check that the model offers the computer toolset to this account.",
    401: _SET_KEY,
    402: "Add credit to the account, or mend its billing details.",
    403: "Use a key whose workspace has access to this model.",
    404: "Check `model.name`, and that ANTHROPIC_BASE_URL, if set, does not end in /v1.",
    413: "The run's screenshots outgrew a request. Split the task, or use a smaller `screen`.",
    429: "Lower --parallel, or raise the account's rate or spend limit.",
}


@cache
def _certificates() -> ssl.SSLContext:
    """Reading them takes most of the time that making a client does, and a batch makes many."""
    return httpx2.create_ssl_context()


class Client:
    def __init__(self) -> None:
        """The credentials and the address come from the SDK's own variables and profiles."""
        try:
            http = anthropic.DefaultAsyncHttpxClient(verify=_certificates())
            self._sdk = anthropic.AsyncAnthropic(http_client=http)
        except (anthropic.AnthropicError, httpx2.InvalidURL, ValueError, OSError) as error:
            raise HostError(
                f"Anthropic's client cannot be set up: {error}",
                "Check the ANTHROPIC_*, proxy and certificate variables in the environment.",
            ) from None
        self._key = self._sdk.api_key or self._sdk.auth_token or ""
        if not (self._key or self._sdk.credentials):
            raise HostError("No Anthropic API key is set.", _SET_KEY)
        if not all("!" <= character <= "~" for character in self._key):
            raise HostError(
                "The Anthropic API key holds a space, a line break or a character beyond ASCII.",
                "Set ANTHROPIC_API_KEY again, with the key alone.",
            )
        if self._sdk.base_url.scheme not in ("http", "https"):
            raise HostError(
                "ANTHROPIC_BASE_URL is not a web address.", "Start it with https://, or unset it."
            )
        self._messages = self._sdk.messages.with_raw_response

    async def send(self, model: str, request: dict[str, Any]) -> Reply:
        try:
            response = await self._messages.create(model=model, max_tokens=_MAX_TOKENS, **request)
            return Reply.parse(await response.read())
        except anthropic.AnthropicError as error:
            raise self._explain(model, error) from None

    async def close(self) -> None:
        await self._sdk.close()

    def _explain(self, model: str, error: anthropic.AnthropicError) -> ProviderError:
        if isinstance(error, anthropic.APIStatusError):
            status = error.status_code
            request = f" (request {self._quote(error.request_id)})" if error.request_id else ""
            said = self._quote(error.api_message or error.message)
            cure = "The fault is at Anthropic's end. Try again later." if status >= 500 else None
            return ProviderError(
                f"Anthropic answered {status} for {model}{request}: {said}.",
                _CURES.get(status, cure),
            )
        if isinstance(error, anthropic.APIConnectionError):
            address = self._sdk.base_url.netloc.decode()
            why = self._quote(str(error.__cause__ or "") or error.message)
            return ProviderError(
                f"Anthropic cannot be reached at {address}: {why}.",
                "Check this host's network, and HTTPS_PROXY and ANTHROPIC_BASE_URL if set.",
            )
        return ProviderError(f"Anthropic's client failed: {self._quote(error)}.", _SET_KEY)

    def _quote(self, words: object) -> str:
        """A gateway may echo the key, or answer with a whole page."""
        line = " ".join(str(words).split())
        return (line.replace(self._key, "[key]") if self._key else line)[:500].rstrip(".")
