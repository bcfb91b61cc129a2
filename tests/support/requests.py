"""Requests as the proxy shows them to its inspector."""

from deskfleet_network.proxy import Request

FORM, JSON = "application/x-www-form-urlencoded", "application/json"
_BOUNDARY = "----FormBoundary7MA4YWxk"
MULTIPART = f"multipart/form-data; boundary={_BOUNDARY}"


def post(body=b"", kind=FORM, *, headers=None, **address):
    address = {"scheme": "https", "host": "erp.example", "port": 443, "target": "/login"} | address
    body = body.encode() if isinstance(body, str) else body
    headers = (("Content-Type", kind), *(headers or {}).items())
    return Request(method="POST", headers=headers, body=body, **address)


def multipart(fields):
    parts = (f'\r\nContent-Disposition: form-data; name="{n}"\r\n\r\n{v}\r\n' for n, v in fields)
    return f"--{_BOUNDARY}".join(["", *parts, "--\r\n"]).encode()
