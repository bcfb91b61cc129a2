"""What differs from one Claude model to the next."""

import re
from dataclasses import dataclass

from deskfleet.errors import InputError
from deskfleet.manifest import Task
from deskfleet.providers._scaling import ImageLimits

TOOLSET = "computer_toolset_20260801"

_STANDARD = ImageLimits(side=1568, patches=1568, patch=28)
_HIGH = ImageLimits(side=2000, patches=4784, patch=28)
"""The tier allows 2576 pixels, but only in a request of 20 images or fewer. History cannot be
shrunk once it is signed, so the lower cap applies from the first image."""

_HIGH_TIER = re.compile(r"claude-((opus|sonnet|haiku|fable|mythos)-5|opus-4-8)\b")
_BEFORE_THE_TOOLSET = re.compile(r"claude-([23]|(opus|sonnet|haiku)-4(?!-8\b))\b")


@dataclass(frozen=True)
class Model:
    name: str
    images: ImageLimits


def model_of(task: Task) -> Model:
    """A name that is not known here may be a newer model, and gets images that any model takes."""
    name = task.model.name
    cure = "Set `model.name` to a current model, such as claude-sonnet-5-6."
    if not name:
        raise InputError(f"Task `{task.id}` does not say which Anthropic model to use.", cure)
    if _BEFORE_THE_TOOLSET.match(name):
        raise InputError(f"Task `{task.id}` uses {name}, which does not have {TOOLSET}.", cure)
    return Model(name, _HIGH if _HIGH_TIER.match(name) else _STANDARD)
