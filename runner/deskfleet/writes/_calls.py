"""The name of a call, in an application that sends everything to one address."""

import re

from deskfleet.forms import is_json, selected_by
from deskfleet.writes._reading import Reading

_NAME = re.compile(r"[A-Za-z_][\w.:/$-]{0,99}", re.ASCII)
_JSON_RPC_KEYS = {"jsonrpc", "id", "method", "params"}
_NAMING_FIELDS = (
    "operationName",
    "__EVENTTARGET",
    "@action",
    "jakarta.faces.source",
    "javax.faces.source",
)
"""Those of GraphQL, and of postbacks in ASP.NET, Roundup and JSF."""


def name_of(call: Reading) -> dict[str, str]:
    """The `fields` that pick this call out, if its protocol is known. Never a row's value."""
    fields = dict(call.fields)
    names: tuple[str, ...] = _NAMING_FIELDS
    if _is_json_rpc(call):  # Odoo names every call `call`, and the real method in its parameters
        names = ("params.method",) if fields.get("method") == "call" else ()
        names += ("method",)
    for name in names:
        if _NAME.fullmatch(fields.get(name, "")):
            return {name: fields[name]}
    if call.is_mutation and (selected := selected_by(fields.get("query", ""))):
        return {"query": f"*{selected[0]}*"}
    return {}


def _is_json_rpc(call: Reading) -> bool:
    keys = {name.partition(".")[0] for name, _ in call.fields} & _JSON_RPC_KEYS
    return is_json(call.request) and "method" in keys and not keys <= {"method", "id"}
