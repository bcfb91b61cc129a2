"""What the loop would hand a provider, for tests that have no sandbox."""

from PIL import Image

from deskfleet.actions import Point
from deskfleet.manifest import Task
from deskfleet.providers import Brief, Feedback, Retrier
from deskfleet.screen import Context, Frame, Observation
from deskfleet.settings import load_settings


def task(model, **fields):
    basics = {"id": "t", "prompt": "Enter the order.", "start_url": "http://erp.example/"}
    return Task.model_validate(basics | {"model": model} | fields)


def brief(model, *, settings=None, retrier=None, withheld=(), **fields):
    retrier = retrier or Retrier(retries=0)
    system = "You operate a desktop."
    return Brief(
        task(model, **fields), settings or load_settings(), system, retrier, frozenset(withheld)
    )


def frame(colour="white", size=(1280, 800)):
    return Frame.of(Image.new("RGB", size, colour))


def feedback(*outcomes, screen=None, notes=(), **fields):
    seen = Observation(screen or frame(), True, Context(Point(0, 0)))
    return Feedback(seen, outcomes, notes, **fields)
