"""OpenAI counts cached tokens inside `input_tokens`. Here each token is put in one class."""

from pydantic import BaseModel, NonNegativeInt

from deskfleet.providers._base import Usage


class _Writes(BaseModel):
    ttl_12h_tokens: NonNegativeInt | None = None


class _Details(BaseModel):
    cached_tokens: NonNegativeInt | None = None
    cache_write_tokens: NonNegativeInt | None = None
    cache_write_tokens_details: _Writes | None = None


class Tokens(BaseModel):
    input_tokens: NonNegativeInt
    output_tokens: NonNegativeInt
    input_tokens_details: _Details | None = None

    def usage(self) -> Usage:
        """No part may exceed its whole, so that no class is ever negative."""
        details = self.input_tokens_details or _Details()
        writes = details.cache_write_tokens_details or _Writes()
        read = min(details.cached_tokens or 0, self.input_tokens)
        written = min(details.cache_write_tokens or 0, self.input_tokens - read)
        long = min(writes.ttl_12h_tokens or 0, written)
        return Usage(
            input=self.input_tokens - read - written,
            cache_read=read,
            cache_write=written - long,
            cache_write_long=long,
            output=self.output_tokens,
        )
