"""Runs in the guest, for `_usual.Usual`. Each request reports on one order and gets the next."""

import json
import os
import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path


def carry_out(commands, fetch):
    began = time.monotonic()
    try:
        for command in commands:
            subprocess.run(command, check=True, capture_output=True)
    except subprocess.CalledProcessError as error:
        return "?failed=1", error.stderr
    return f"?seconds={time.monotonic() - began:f}", Path(fetch).read_bytes() if fetch else b""


def serve(host):
    proxy = HTTPConnection(os.environ["http_proxy"].removeprefix("http://"))
    order = None
    while True:
        query, body = carry_out(**order) if order else ("", b"")
        proxy.request("POST", f"http://{host}/{query}", body)
        order = json.load(proxy.getresponse())


if __name__ == "__main__":
    serve(sys.argv[1])
