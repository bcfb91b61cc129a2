"""`batches`, and one batch by cause."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from deskfleet.cli._holds import moment, show_holds
from deskfleet.cli._operate import opened
from deskfleet.cli._output import JsonOption, new_table, one_line, show, show_json, show_table
from deskfleet.cli._views import ON_WORKERS, short, show_completion, status
from deskfleet.evidence import batch_folder
from deskfleet.fleet.doubts import doubts_of
from deskfleet.fleet.holds import holds_on, state_of
from deskfleet.fleet.results import SUCCESSES, Completion, cause_words, count_not_proved, money
from deskfleet.store import EVERYTHING, Batch, Hold, Selection, Store, Summary

_CAUSES = 20
_NAMED_WORKERS = 3


def batches(
    limit: Annotated[
        int, typer.Option(min=1, max=10_000, metavar="N", help="How many to list.")
    ] = 20,
    as_json: JsonOption = False,
) -> None:
    """List the batches, unfinished and newest first, with their results and cost.

    Example: deskfleet batches --limit 5
    """
    with opened() as (store, _):
        listed = store.reports.batches(limit)
        holds = store.holds.listed()
    if as_json:
        show_json({"batches": [_as_json(summary, holds) for summary in listed]})
        return
    show_holds(holds)
    if not listed:
        show("Nothing has run yet.")
        return
    rows = [_row(each, holds) for each in listed]
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    table = new_table()
    for name in names:
        table.add_column(name, no_wrap=name not in ("Name", "Tasks", "Workers"), overflow="fold")
    for row in rows:
        table.add_row(*(one_line(row[name]) for name in names))
    show_table(table)


def _row(summary: Summary, holds: list[Hold]) -> dict[str, str]:
    batch, workers = summary.batch, list(summary.workers)
    return {
        "Batch": short(batch.id),
        "Name": summary.name,
        "Started": moment(batch.created).partition("-")[2],
        "State": state_of(batch, holds),
        "Tasks": _standing(summary),
        "Cost": _cost(summary),
        "Workers": str(len(workers)) if len(workers) > _NAMED_WORKERS else ", ".join(workers),
    }


def _standing(summary: Summary) -> str:
    completion = Completion.of(summary.causes)
    done = {name: count for name, count in summary.counts.items() if name in SUCCESSES}
    return f"{completion.words} {_tally(done)}." if done else completion.words


def show_batch(store: Store, batch: Batch, home: Path, as_json: bool) -> None:
    summary = store.reports.summary(batch)
    completion, not_proved = (
        Completion.of(summary.causes),
        count_not_proved(store.reports.proofs(batch.id)),
    )
    causes = [*completion.not_done, *(each for each in summary.causes if each.status in SUCCESSES)]
    holds, folder = store.holds.listed(), batch_folder(home, batch.id)
    release = store.holds.last_release(batch.id, EVERYTHING)
    if release and not batch.created <= release.at <= (batch.ended or release.at):
        release = None
    unknown = Selection(finished_too=True, statuses=["unknown"], batch=batch.id)
    doubts = {
        each: run.task for run in store.reports.runs(unknown) for each in doubts_of(store, run)
    }
    settled = {each: task for each, task in doubts.items() if each.state != "unknown"}
    if as_json:
        more = {
            "causes": [*map(asdict, summary.causes)],
            "not_proved": not_proved,
            "unpaused": release and asdict(release),
            "settled": [asdict(each) | {"task": task} for each, task in settled.items()],
        }
        show_json(_as_json(summary, holds) | {"dir": str(folder), **more})
        return
    show(one_line(f"{batch.id} ({summary.name}): {state_of(batch, holds)}", "bold"))
    show_completion(completion, not_proved)
    show(f"Tasks: {_tally(summary.counts)}.")
    if summary.workers:
        show(one_line(f"Runs: {_tally(summary.workers, 'on ')}."))
    show(f"Started {moment(batch.created)}. Model cost: {_cost(summary)}.")
    show(ON_WORKERS if batch.submitted else f"Evidence: {folder}")
    if release:
        why = f": {release.why}" if release.why else "."
        show(one_line(f"Last unpaused {moment(release.at)} by {release.by}{why}"))
    show_holds(holds_on(batch, holds))
    show("")
    table = new_table("Tasks", "Status", "Cause", "Reason", "For example")
    table.columns[0].justify, table.columns[3].overflow = "right", "fold"
    for each in causes[:_CAUSES]:
        table.add_row(
            f"{each.tasks:,}",
            status(each.status),
            each.cause or "",
            one_line(cause_words(each)),
            short(each.run),
        )
    show_table(table)
    if len(causes) > _CAUSES:
        show(f"... and {len(causes) - _CAUSES:,} rarer causes; --json lists them all.")
    if settled:
        show("\nSettled since its run ended:")
    for doubt, task in list(settled.items())[:_CAUSES]:
        show(one_line(f"  {task}: {doubt.words}"))
    if len(settled) > _CAUSES:
        show(f"... and {len(settled) - _CAUSES:,} more; --json lists them all.")
    if worst := next((each for each in completion.not_done if each.cause or each.reason), None):
        which = ["--batch", short(batch.id), "--status", worst.status, "--cause"]
        which.append(worst.cause or worst.reason)
        show("\nTo list the runs of a cause:")
        show(one_line(f"  deskfleet ps {shlex.join(which)}"))


def _cost(summary: Summary) -> str:
    return money(summary.cost_usd, at_least=bool(summary.unreported_requests))


def _tally(counts: dict[str, int], before_name: str = "") -> str:
    return ", ".join(f"{count:,} {before_name}{name}" for name, count in counts.items())


def _as_json(summary: Summary, holds: list[Hold]) -> dict[str, object]:
    facts, batch = asdict(summary), summary.batch
    own = {name: value for name, value in facts.pop("batch").items() if name != "spec"}
    held = [asdict(hold) for hold in holds_on(batch, holds)]
    del facts["causes"]
    completion = asdict(Completion.of(summary.causes))
    return (
        own | {"completion": completion} | facts | {"state": state_of(batch, holds), "holds": held}
    )
