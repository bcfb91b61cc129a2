"""Whether the target turned a write down."""

from deskfleet.manifest import Rejected
from deskfleet.outcomes._document import Document
from deskfleet.outcomes._findings import PRESENT
from deskfleet.outcomes._records import Sought, judge_json
from deskfleet.outcomes._words import shows
from deskfleet_network.proxy import Response


def is_rejection(rejected: Rejected | None, response: Response) -> bool:
    """All that is given must hold, and something must be given: this helps to free a key."""
    if rejected is None or response.maybe_from_proxy:
        return False
    page = Document.read(response.body, response.header("Content-Type"))
    holds = []
    if rejected.selector is not None:
        holds.append(bool(page.select(rejected.selector)))
    if rejected.contains is not None:
        holds.append(shows(page.text, rejected.contains))
    if rejected.json_ is not None:
        holds.append(judge_json(rejected.json_, page.source, Sought()) is PRESENT)
    if response.through_proxy and not holds:
        return False  # the status alone does not say who wrote the answer
    if rejected.status:
        holds.append(response.status in rejected.status)
    return bool(holds) and all(holds)
