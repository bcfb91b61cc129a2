"""A short fault-injection simulation. The benchmark `faults` runs the full one."""

import pytest

from tests.simulation.rows import HostFault, OutsideChange, PageFault, ReadFault, SaveFault
from tests.simulation.scenario import simulate, simulate_expiries, simulate_unguarded

pytestmark = pytest.mark.timeout(900)  # for a busy machine; a command that hangs is a finding


async def test_faults_make_no_duplicate_and_no_false_verified(tmp_path, capsys):
    results = await simulate(tmp_path, seeds=(1, 12), rows=30, at_once=2)
    with capsys.disabled():
        print(f"\n{results}")

    assert not results.findings, results.findings
    assert results.faults.total() >= 165
    for kind in (SaveFault, ReadFault, PageFault, HostFault, OutsideChange):
        assert sum(results.faults[each.value] > 0 for each in kind) >= len(kind) / 2, kind
    assert results.verified > 0.5, "stopping everything makes no duplicate either"


async def test_sessions_that_expire_at_any_point_leave_no_row_to_a_person(tmp_path):
    results = await simulate_expiries(tmp_path / "home", seed=0, rows=10)

    assert not results.findings, results.findings
    assert results.faults.total() >= 12
    assert results.verified == 1, results


async def test_without_the_guards_it_finds_both(tmp_path):
    results = await simulate_unguarded(tmp_path)

    assert not results.crashes, results.crashes[0]
    assert {case.row.declared for case in results.duplicates} == {True, False}
    assert results.false_results
