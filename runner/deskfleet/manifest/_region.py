"""A part of the screen."""

from typing import Annotated

from pydantic import AfterValidator

from deskfleet.actions import Region
from deskfleet.manifest._section import Mistake


def _region(region: Region) -> Region:
    if min(region) < 0 or min(region.size) <= 0:
        raise Mistake(
            f"{list(region)} covers no part of a screen", "Write [left, top, right, bottom]."
        )
    return region


Area = Annotated[Region, AfterValidator(_region)]
