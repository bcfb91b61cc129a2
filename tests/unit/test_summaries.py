"""A batch's summary is the same from the database as from its runs."""

from dataclasses import replace

from deskfleet.fleet.results import Completion, causes_of, count_not_proved, not_proved_in
from deskfleet.store import Selection
from tests.support.ledger import a_claim
from tests.unit.test_store import add_batch, here, store

__all__ = ["here", "store"]


def test_the_database_groups_a_batch_as_its_runs_do(store):
    batch = add_batch(store, 8)
    for proved in ({"id": ["key"], "due": []}, {"id": [], "due": []}):
        store.runs.finish(store.runs.claim(batch).id, status="verified", proved=proved)
    for quote in ("Zip", "Date"):
        why = {"cause": "rejected", "headline": "no: really", "reason": f"no: really: {quote}"}
        store.runs.finish(store.runs.claim(batch).id, status="failed", **why)
    for name in ("open", "settled"):
        run = store.runs.claim(batch)
        entry = store.writes.intend(a_claim(name), run.id)
        store.runs.finish(run.id, status="unknown", reason="lost", unsettled={entry.id: 1})
    store.writes.confirm(store.writes.find(entry.id), "ada", "looked")

    runs, reports = store.runs.latest(batch), store.reports
    stored, at_hand = (
        Completion.of([replace(each, run="") for each in causes])
        for causes in (reports.causes(batch), causes_of(runs, {run.id}))
    )
    assert stored == at_hand
    assert stored.words == (
        "Not done: 6 of 8 tasks. 2 failed: no: really. 2 unknown: lost (1 settled since). 2 queued."
    )
    assert count_not_proved(reports.proofs(batch)) == not_proved_in(runs) == {"due": 2, "id": 1}
    assert reports.counts(Selection(True, headline="no: really")) == {"failed": 2}
