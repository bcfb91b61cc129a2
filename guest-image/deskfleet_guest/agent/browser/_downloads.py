"""The browser's downloads. They are only watched: where they are saved is left to the browser."""

from dataclasses import dataclass
from itertools import count
from pathlib import PurePosixPath

from deskfleet_guest.agent.browser._pipe import Json
from deskfleet_guest.protocol import MAX_DOWNLOADS

_URL_LENGTH, _NAME_LENGTH = 1000, 255


@dataclass
class Download:
    id: str
    url: str
    name: str
    state: str = "started"
    size: int | None = None


class Downloads:
    def __init__(self) -> None:
        self._numbers = count(1)
        self._by_guid: dict[str, Download] = {}

    def all(self) -> list[Download]:
        return list(self._by_guid.values())

    def note(self, method: str, params: Json) -> None:
        guid = params["guid"]
        if method == "Browser.downloadWillBegin" and guid not in self._by_guid:
            url, name = params["url"][:_URL_LENGTH], params["suggestedFilename"][:_NAME_LENGTH]
            self._by_guid[guid] = Download(f"download_{next(self._numbers)}", url, name)
            if len(self._by_guid) > MAX_DOWNLOADS:
                del self._by_guid[next(iter(self._by_guid))]
        elif download := self._by_guid.get(guid):
            if params.get("state") == "canceled":
                download.state = "failed"
            elif params.get("state") == "completed":
                download.state, download.size = "completed", int(params["receivedBytes"])
                saved_as = PurePosixPath(params.get("filePath", "")).name  # "a (1).csv"
                download.name = saved_as[:_NAME_LENGTH] or download.name
