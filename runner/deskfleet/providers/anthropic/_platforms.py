"""The three places that serve Claude. Each SDK client finds its own credentials and address."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any

from anthropic import AsyncAnthropic, AsyncAnthropicBedrock, AsyncAnthropicVertex

from deskfleet.errors import HostError
from deskfleet.providers._faults import Vendor


@dataclass(frozen=True)
class Connection:
    sdk: AsyncAnthropic | AsyncAnthropicBedrock | AsyncAnthropicVertex
    key: str = ""
    sign_in_errors: tuple[type[Exception], ...] = ()
    """What the cloud's own library raises, past the SDK, when it has no usable credentials."""
    sign_in_outages: tuple[type[Exception], ...] = ()
    """Those of them that only mean that its token service was not reached."""


@dataclass(frozen=True)
class Platform:
    vendor: Vendor
    connect: Callable[[dict[str, Any]], Connection]
    most_bytes: int
    """Of one request."""
    variables: str
    """Those that making a client depends on."""
    sign_in: str
    """The cure for missing or refused credentials."""


def _api(options: dict[str, Any]) -> Connection:
    sdk = AsyncAnthropic(**options)
    key = sdk.api_key or sdk.auth_token or ""
    if not (key or sdk.credentials):
        raise HostError("No Anthropic API key is set.", PLATFORMS["api"].sign_in)
    return Connection(sdk, key)


def _bedrock(options: dict[str, Any]) -> Connection:
    if key := os.environ.get("AWS_BEARER_TOKEN_BEDROCK"):
        return Connection(AsyncAnthropicBedrock(**options), key)
    _extra("bedrock", "boto3")
    errors = _extra("bedrock", "botocore.exceptions")
    try:
        sdk = AsyncAnthropicBedrock(**options)
    except errors.BotoCoreError as error:
        raise ValueError(error) from None
    refusals = errors.BotoCoreError, errors.ClientError, RuntimeError
    return Connection(sdk, "", refusals, (errors.ConnectionError, errors.HTTPClientError))


def _vertex(options: dict[str, Any]) -> Connection:
    _extra("vertex", "google.auth.transport.requests")
    errors = _extra("vertex", "google.auth.exceptions")
    sdk = AsyncAnthropicVertex(**options)
    if not sdk.project_id:
        raise HostError("No Google Cloud project is set.", "Set ANTHROPIC_VERTEX_PROJECT_ID.")
    return Connection(sdk, "", (errors.GoogleAuthError, RuntimeError))


def _extra(extra: str, module: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise HostError(
            f"The setting `anthropic_platform: {extra}` needs {module}, which is not installed.",
            f"Install deskfleet with its `{extra}` extra: pip install '.[{extra}]' in its folder.",
        ) from None


PLATFORMS = {
    "api": Platform(
        Vendor("Anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
        _api,
        most_bytes=32_000_000,  # it takes 128 MB, but each run would hold that and upload it often
        variables="ANTHROPIC_*",
        sign_in="Set ANTHROPIC_API_KEY to a valid key.",
    ),
    "bedrock": Platform(
        Vendor("Bedrock", "AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_BEDROCK_BASE_URL"),
        _bedrock,
        most_bytes=20_000_000,
        variables="AWS_REGION, AWS_PROFILE",
        sign_in="Give this host AWS credentials, or set AWS_BEARER_TOKEN_BEDROCK.",
    ),
    "vertex": Platform(
        Vendor("Vertex AI", "GOOGLE_APPLICATION_CREDENTIALS", "ANTHROPIC_VERTEX_BASE_URL"),
        _vertex,
        most_bytes=30_000_000,
        variables="CLOUD_ML_REGION",
        sign_in="Run `gcloud auth application-default login`, or set "
        "GOOGLE_APPLICATION_CREDENTIALS.",
    ),
}
