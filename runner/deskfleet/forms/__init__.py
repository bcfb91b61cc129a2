"""Reading a request as its server will: its address, and the fields that it carries."""

from deskfleet.forms._charset import charset_of
from deskfleet.forms._field import Unreadable
from deskfleet.forms._graphql import is_graphql_query, may_be_mutation, selected_by
from deskfleet.forms._pattern import UrlPattern, fits
from deskfleet.forms._request import calls_of, fields_of, is_json, with_field

__all__ = [
    "Unreadable",
    "UrlPattern",
    "calls_of",
    "charset_of",
    "fields_of",
    "fits",
    "is_graphql_query",
    "is_json",
    "may_be_mutation",
    "selected_by",
    "with_field",
]
