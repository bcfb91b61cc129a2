"""What the loop would hand a provider, for tests that have no sandbox."""

from PIL import Image

from deskfleet.actions import Point
from deskfleet.manifest import Task
from deskfleet.providers import Feedback
from deskfleet.screen import Context, Frame, Observation


def task(model, **fields):
    basics = {"id": "t", "prompt": "Enter the order.", "start_url": "http://erp.example/"}
    return Task.model_validate(basics | {"model": model} | fields)


def frame(colour="white", size=(1280, 800)):
    return Frame.of(Image.new("RGB", size, colour))


def feedback(*outcomes, screen=None, notes=()):
    return Feedback(Observation(screen or frame(), True, Context(Point(0, 0))), outcomes, notes)
