import asyncio

from deskfleet import Click, Fill, Locator, RunEnded, RunResult, open_desktop


async def enter(reference: str) -> RunResult:
    async with open_desktop(
        backend="container",
        start_url="http://erp.example/new",
        egress={"allow": ["erp.example"], "resolve": {"erp.example": "127.0.0.1:8123"}},
        policy={"preset": "unattended"},
        secrets={"pin": {"env": "ERP_PIN", "url": "http://erp.example/shipments", "field": "pin"}},
        writes=[
            {
                "name": "create-shipment",
                "match": {"url": "http://erp.example/shipments"},
                "key": {"reference": reference},
                "receipt": {"http": {"url": f"http://erp.example/api/shipments/{reference}"}},
            }
        ],
    ) as desktop:
        for action in (
            Fill(element=Locator(role="textbox", name="Reference"), value=reference),
            Fill(element=Locator(name="PIN"), value=desktop.placeholders["pin"]),
            Click(element=Locator(role="button", name="Save")),
        ):
            outcome = await desktop.act(action)
            if not outcome.ok:
                raise RuntimeError(outcome.text)
    return desktop.result


try:
    print(asyncio.run(enter("SH-1")).status)
except RunEnded as ended:  # killed, out of time, or already done by an earlier run
    print(ended.result.status, ended.result.reason)
