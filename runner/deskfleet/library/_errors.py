"""What an open desktop raises."""

from deskfleet.errors import DeskfleetError
from deskfleet.library._results import RunResult


class RunEnded(DeskfleetError):
    """The run is over, and its sandbox gone. An action under way may have been carried out."""

    def __init__(self, result: RunResult) -> None:
        why = f": {result.reason}" if result.reason else "."
        super().__init__(f"Run {result.id} has ended as `{result.status}`{why}")
        self.result = result

    def __reduce__(self) -> tuple[type["RunEnded"], tuple[RunResult]]:
        """So that it can come back from a pool of processes."""
        return type(self), (self.result,)


class AnswerRefused(DeskfleetError):
    """`finish` did not end the run, which goes on."""
