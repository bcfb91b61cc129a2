"""What a routine requires of its requests, beyond what the manifest does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from deskfleet.manifest import Write
from deskfleet.writes._matching import require_fields
from deskfleet.writes._request import ParsedRequest

RequiredFields = Mapping[str, str | Sequence[str]]
"""By a field's name: its value, or its values in order if it is sent once for each line."""


@dataclass
class LearntRequirements:
    """The fields that teaching runs showed to come from the row, by the name of their write."""

    fields: Mapping[str, RequiredFields] = field(default_factory=dict)

    def check(self, write: Write, parsed: ParsedRequest) -> None:
        """Raises WriteMismatch unless the request has the row's values."""
        fields = self.fields.get(write.name, {})
        learnt = {
            "require": {name: v for name, v in fields.items() if isinstance(v, str)},
            "repeated": {name: v for name, v in fields.items() if not isinstance(v, str)},
            "line_fields": (),
        }
        require_fields(write.model_copy(update=learnt), parsed)

    def lift(self) -> None:
        """For a model that takes over, since it may be the request itself that has changed."""
        self.fields = {}
