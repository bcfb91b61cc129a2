"""The ways in which a request or a tunnel ends early. Each message is the reason to log."""

from http import HTTPStatus


class Refusal(Exception):
    """The guest may not do this."""

    def __init__(self, reason: str, status: HTTPStatus = HTTPStatus.FORBIDDEN) -> None:
        super().__init__(reason)
        self.status = status


class Failure(Exception):
    """The guest may, but it did not work."""

    def __init__(self, reason: str, status: HTTPStatus = HTTPStatus.BAD_GATEWAY) -> None:
        super().__init__(reason)
        self.status = status


class Hangup(Exception):
    """The guest has gone, so there is nobody to answer."""


def malformed(reason: str) -> Refusal:
    return Refusal(reason, HTTPStatus.BAD_REQUEST)
