"""Runs the benchmarks, prints a table, and exits with 1 if a target is missed.

A benchmark is a module of this folder whose name does not start with `_`. Its
`measures(folder, quick)` gets an empty folder to work in, and yields `Measure`s.
"""

import argparse
import json
import os
import pkgutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from tests.benchmarks._report import machine, show_measures


def names():
    found = pkgutil.iter_modules([str(Path(__file__).parent)])
    return [module.name for module in found if not module.name.startswith("_")]


def run(name, quick):
    print(f"Running {name}", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="deskfleet-bench-") as folder:
        return list(import_module(f"tests.benchmarks.{name}").measures(Path(folder), quick))


def main(words=None):
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(names()))
    parser.add_argument("--quick", action="store_true", help="smaller sizes, and fewer samples")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every sample here")
    options = parser.parse_args(words)
    if unknown := set(options.names) - set(names()):
        parser.error(f"no benchmark is called {min(unknown)}; choose from {', '.join(names())}")
    if options.json and not os.access(options.json.parent, os.W_OK):
        parser.error(f"{options.json.parent} is not a folder that you may write to")

    report = {"machine": machine(), "quick": options.quick, "benchmarks": {}}
    measures = []
    try:
        for name in options.names or names():
            found = run(name, options.quick)
            measures += found
            report["benchmarks"][name] = {
                "load_average": os.getloadavg(),
                "measures": [each.as_json() for each in found],
            }
    finally:  # one that breaks must not cost the minutes that the others took
        show_measures(measures)
        if options.json:
            options.json.write_text(json.dumps(report, indent=2) + "\n")
    return int(any(each.met is False for each in measures))


if __name__ == "__main__":
    sys.exit(main())
