"""Reading a request as its server will: its address, and the fields that it carries."""

from deskfleet.forms._charset import charset_of
from deskfleet.forms._field import Unreadable
from deskfleet.forms._pattern import UrlPattern
from deskfleet.forms._request import fields_of, with_field

__all__ = ["Unreadable", "UrlPattern", "charset_of", "fields_of", "with_field"]
