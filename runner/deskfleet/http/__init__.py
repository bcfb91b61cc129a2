"""HTTP on the host: URL patterns, and a request's fields as its server will read them.

Manifests import this, so it must stay quick to import. The rest has modules of its own: `client`
for the host's requests, `ca` for its certificate authority, and `cookies`.
"""

from deskfleet.http._charset import AmbiguousRequest, form_charset
from deskfleet.http._fields import (
    is_json,
    replace_fields,
    replace_in_field,
    request_fields,
    split_batch,
)
from deskfleet.http._graphql import is_graphql_query, may_be_mutation, mutation_fields
from deskfleet.http._url_pattern import UrlPattern, matches_glob

__all__ = [
    "AmbiguousRequest",
    "UrlPattern",
    "form_charset",
    "is_graphql_query",
    "is_json",
    "matches_glob",
    "may_be_mutation",
    "mutation_fields",
    "replace_fields",
    "replace_in_field",
    "request_fields",
    "split_batch",
]
