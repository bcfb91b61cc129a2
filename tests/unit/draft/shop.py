"""A small shop on loopback, whose traffic is recorded as the proxy would show it to a draft."""

import asyncio
import http.client
import json
from contextlib import closing
from urllib.parse import urlencode

import yaml

from deskfleet.draft import DraftOptions
from deskfleet.draft._cells import Cells
from deskfleet.draft._inference import infer
from deskfleet.draft._manifest import DraftManifest
from deskfleet.draft._replay import Replayer
from deskfleet.draft._sample import read_sample
from deskfleet.draft._traffic import Exchange
from deskfleet.draft._trials import Trials
from deskfleet.draft._write import find_write
from deskfleet.settings import Settings
from deskfleet_network.proxy import Request, Response
from tests.support.requests import FORM, JSON
from tests.support.site import Site

URL = "http://shop.example"


class Shop(Site):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.watched = []

    def send(self, method, target, body=b"", kind=None):
        headers = {"Content-Type": kind} if kind else {}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, target, body, headers)
            reply = connection.getresponse()
            response = Response(reply.status, tuple(reply.getheaders()), reply.read())
        request = Request(method, "http", "shop.example", 80, target, tuple(headers.items()), body)
        self.watched.append(Exchange(request, response))

    def get(self, path, **query):
        self.send("GET", f"{path}?{urlencode(query)}".removesuffix("?"))

    def post_form(self, target, fields):
        self.send("POST", target, urlencode(fields).encode(), FORM)

    def post_json(self, target, data, method="POST"):
        self.send(method, target, json.dumps(data).encode(), JSON)

    def draft(self, rows, refuses=False, **options):
        """Infers and tries the manifest. Keeps its text, its doubts and its parts."""
        (path := self.folder / "rows.csv").write_text(rows)
        resolve = {"shop.example": self.address}
        given = DraftOptions(
            URL, path, self.folder / "rows.yaml", resolve=resolve, signs_in=False, **options
        )
        sample = read_sample(given)
        draft = DraftManifest(given, Cells(sample))
        write = find_write(self.watched, draft.cells)
        assert write, "no write was found"
        settings = Settings(home=self.folder, cache=self.folder)
        trials = Trials(settings, None, Replayer(sample, lambda text: False))
        draft = asyncio.run(infer(draft, write, [], self.watched, trials))
        assert len(draft.load().tasks) == len(sample.tasks)
        self.text, self.doubts = draft.text(), " ".join(doubt for _, doubt in draft.doubts)
        document = yaml.safe_load(self.text)
        self.task, self.egress = document["tasks"][0], document["defaults"]["egress"]
        self.write = self.task["writes"][0]
        self.receipt = self.write.get("receipt", {}).get("http")
        assert ("would refuse" in self.doubts) == refuses, self.text
