"""The console over a fleet's database."""

from tests.support.console import ConsoleProcess
from tests.support.jobs import SECRET, Shop, post_rows, wait_for_end
from tests.support.tasks import TERMINAL, waiting
from tests.support.workers import FleetHarness


def test_with_temporal_a_batch_goes_to_the_fleet(deskfleet, temporal, postgres_url):
    deskfleet.env["DESKFLEET_DATABASE_URL"] = postgres_url
    deskfleet.env["DESKFLEET_TEMPORAL_ADDRESS"] = temporal.address
    manifest = deskfleet.manifest([waiting("a"), waiting("b")], prompt="Wait.", launch=TERMINAL)
    with ConsoleProcess(deskfleet) as console:
        client = console.client("operate")
        submitted = client.post("/batches", json={"manifest": str(manifest)}).json()
        batch = submitted["batch"]
        assert submitted["fleet"] and console.store.batches.find(batch).submitted
        assert client.get("/runs", params={"search": "\0"}).json()["total"] == 0
        assert client.get("/runs", params={"status": "queued", "offset": 1}).json()["total"] == 2
        assert len(client.post("/kill", json={"target": batch}).json()["killed"]) == 2
        assert client.get(f"/batches/{batch}").json()["state"] == "ended"
        console.store.tokens.revoke("operator")
        assert client.get("/overview").status_code == 401


def test_a_jobs_rows_run_on_a_worker_and_reach_its_webhook(
    tmp_path, settings, temporal, postgres_url, image
):
    rows = [{"ref": "1", "customer": "Ada"}]
    with (
        Shop() as shop,
        FleetHarness(tmp_path, settings.cache, postgres_url, temporal.address) as fleet,
    ):
        operator, hook = fleet.operator, f"--webhook=http://{shop.address}/hook"
        operator.env |= SECRET | {"DESKFLEET_DATABASE_URL": postgres_url}
        manifest = shop.write_manifest(tmp_path)
        operator.json("jobs", "publish", "orders", manifest, "--backend=container", hook)
        fleet.worker("one")
        with ConsoleProcess(operator) as console:
            system = console.client("run")
            batch = post_rows(system, "key", rows).json()["batch"]
            assert post_rows(system, "key", rows).json()["batch"] == batch
            assert wait_for_end(system, batch)["workers"] == {"one": 1}
            (result,) = shop.results_of(batch, 1).values()
            assert (result["cells"], result["status"], shop.orders) == (rows[0], "verified", rows)
