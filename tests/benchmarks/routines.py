"""The model requests that 200 rows need with `run --learn`, and without a routine.

Each row finds a customer in a list and changes two fields. The stand-in model makes no mistake,
and sends each page's actions and its next reading in one request. Teaching rows are counted.
"""

from tests.benchmarks._measure import Measure, Series, Target
from tests.benchmarks._office import run_office


def measures(folder, quick):
    rows = 20 if quick else 200

    def add_rows(sheets):
        sheets.add_customers(*[None] * rows)

    ours = run_office(folder / "learnt", add_rows, learn=True)
    plain = run_office(folder / "plain", add_rows, learn=False)
    share = None if quick else Target(0.03, relative=True)
    figures = (
        ("model requests", "requests", lambda o: o.requests, share),
        ("not verified, or wrong", "rows", lambda o: o.findings.count, Target(0)),
        ("time", "s", lambda o: o.seconds, None),
    )
    for name, unit, figure, target in figures:
        baseline = Series([figure(plain)], "no routine")
        yield Measure(f"{rows} rows: {name}", unit, Series([figure(ours)]), baseline, target)
