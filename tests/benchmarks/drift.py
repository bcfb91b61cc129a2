"""`run --learn` on a seeded mix of 150 customers and 50 orders, of which a fifth drift.

tests/routines/office.py lists the drifts, and its data is the judge. No manifest has a `require`.
There is no baseline run: each figure stands beside the number of rows.
"""

from tests.benchmarks._measure import Measure, Series, Target
from tests.benchmarks._office import run_office


def measures(folder, quick):
    customers, orders = (30, 14) if quick else (150, 50)
    ours = run_office(folder / "mix", lambda sheets: sheets.add_mix(customers, orders), learn=True)
    found, rows = ours.findings, customers + orders
    figures = (
        ("wrong records written", len(found.wrong), Target(0)),
        ("wrong records opened", len(found.opened), Target(0)),
        ("doubled", len(found.doubled), Target(0)),
        ("falsely verified", len(found.falsely_verified), Target(0)),
        ("possible, and not done", len(found.not_done), Target(0)),
        ("handed to the model", ours.drivers["routine+model"], None),
        ("not replayed", ours.drivers["model"], None if quick else Target(0.25, relative=True)),
    )
    for name, count, target in figures:
        yield Measure(f"drift: {name}", "rows", Series([count]), Series([rows], "all rows"), target)
