"""What is kept of a run, and for how long."""

from typing import Annotated, Literal

from pydantic import Field

from deskfleet.manifest._region import Area
from deskfleet.manifest._section import Section


class EvidenceSpec(Section):
    frames: Literal["all", "masked", "none"] = "all"
    """`masked` blacks out password fields."""
    mask: tuple[Area, ...] = ()
    """Regions to black out as well."""
    days: Annotated[float, Field(ge=0, le=36500)] | None = None
    """None is the host's `retention_days`."""
