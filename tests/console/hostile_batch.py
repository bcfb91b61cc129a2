"""The batch that the pages are tested on. Its rows, pages and model are full of markup."""

from tests.support.tasks import TERMINAL, script

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
CUSTOMER = f"Ada\u202e\u200b  {MARKUP}"
ASK_TO_TYPE = {"preset": "unattended", "rules": [{"action": "type", "then": "ask"}]}
_LONG_WAITS = {"approval_seconds": 900, "person_seconds": 900}
_STYLE = "<style>input, button {position: fixed; inset: 50% 0 0; width: 100%}</style>"

ROUTES = {
    "/order": f"""<title>{MARKUP}</title><meta charset=utf-8>{_STYLE}<img src=//elsewhere.example/>
        <form method=post action=/orders>
        <input autofocus name=customer style="inset: 0 0 50%"><button>Save</button></form>""",
    "/orders": "Saved.",
    "/login": f"{_STYLE}<form method=post action=/session><input name=password></form>"
    "<script>ondblclick = () => fetch(`/double`)</script>",
    "/double": "",
    "/session": "Welcome.",
}


def tasks(site):
    egress = {"allow": ["app.example"], "resolve": {"app.example": site.address}}
    order = {
        "id": "order",
        "for_each": [{"customer": CUSTOMER}],
        "start_url": "http://app.example/order",
        "egress": egress,
        "policy": ASK_TO_TYPE | _LONG_WAITS,
        "model": script(
            {"action": "type", "text": "${customer}"},
            {"action": "click", "at": [640, 600]},
            {"say": MARKUP},
        ),
        "writes": [  # without a receipt, it stays unknown
            {
                "name": "create-order",
                "match": {"url": "http://app.example/orders"},
                "key": {"customer": "${customer}"},
                "approval": "required",
            }
        ],
    }
    login = {
        "id": "login",
        "start_url": "http://app.example/login",
        "egress": egress,
        "policy": {"preset": "unattended"} | _LONG_WAITS,
        "model": script({"say": f"NEEDS A PERSON: {MARKUP}"}, {"action": "wait", "seconds": 300}),
    }
    wipe = {
        "id": "wipe",
        "launch": TERMINAL,
        "policy": ASK_TO_TYPE | _LONG_WAITS,
        "model": script(
            {"action": "type", "text": "# one"}, {"action": "type", "text": "# two"}, {"say": "No."}
        ),
    }
    return [task | {"prompt": "Do it."} for task in (order, login, wipe)]
