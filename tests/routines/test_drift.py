"""Replays that meet each drift. The benchmark `drift` has them in a seeded mix of 200 rows."""

from tests.routines.office import ORDER_DRIFTS, Drift
from tests.support.cli import read_audit

HARMLESS = Drift.LOOK_ALIKE, Drift.GROWN, Drift.RESORTED, Drift.MOVED
BATCHES = (
    (*HARMLESS, Drift.MISSING, Drift.INTERSTITIAL, Drift.DIALOG, Drift.REQUIRED),
    (Drift.REQUIRED_BY_SERVER, Drift.RENAMED, Drift.SWAPPED),
)
"""In each, a routine would be learnt afresh only after the last row."""


def test_each_drift_is_replayed_through_or_handed_to_the_model(sheets, run):
    assert {drift for drifts in BATCHES for drift in drifts} == set(Drift)
    sheets.add_customers(None, None, None)
    sheets.add_orders(None, None, None)
    run("--learn", searches=False)
    for drifts in BATCHES:
        keys = sheets.add_customers(*drifts)
        keys += sheets.add_orders(*(drift for drift in drifts if drift in ORDER_DRIFTS))
        batch = run(searches=False, code=1)
        for key in keys:
            drift, ended = sheets.office.drifts[key], batch.runs[key]
            assert ended["driver"] == ("routine" if drift in HARMLESS else "routine+model"), drift
            phases = [record["phase"] for record in read_audit(ended, "write")]
            assert ("stopped" in phases) == (drift == Drift.SWAPPED), drift


def test_a_lasting_drift_is_learnt_afresh_and_the_difference_is_printed(sheets, run):
    sheets.add_customers(None, None, None)
    run("--learn", searches=False)
    codes = sheets.add_customers(*[Drift.RENAMED] * 9)
    batch = run("--learn", searches=False)
    drivers = batch.drivers(codes)
    assert drivers[:3] == ["routine+model"] * 3
    assert drivers[-1] == "routine"
    changed = [line for line in batch.printed.splitlines() if "role: button" in line]
    assert [(line[0], "Submit changes" in line) for line in changed] == [("-", False), ("+", True)]
    assert "Submit changes" in sheets.routine("customers")
