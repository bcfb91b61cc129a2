"""Makes the draft from the watched traffic, and notes what was tried and what is in doubt."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from deskfleet.draft._addresses import url_pattern
from deskfleet.draft._manifest import DEFAULT_MODEL, DraftManifest
from deskfleet.draft._replay import names_a_column
from deskfleet.draft._rules import request_rules
from deskfleet.draft._traffic import Exchange
from deskfleet.draft._trials import Trials, refused_by_rules
from deskfleet.draft._write import DraftedWrite


async def infer(
    draft: DraftManifest,
    write: DraftedWrite,
    sign_in: Sequence[Exchange],
    row: Sequence[Exchange],
    trials: Trials,
) -> DraftManifest:
    """`sign_in` and `row` are the traffic of the two runs."""
    draft = replace(draft, write=write, rules=request_rules(row, write, draft.cells.sample))
    draft = _with_receipt(draft, await trials.find_receipt(draft, row))
    if draft.login:
        # Any other request of the sign-in may hold a password, or a code that is good only once.
        pages = [each for each in sign_in if not each.parsed.fields and not each.request.body]
        draft = await _with_login(draft, [*row, *pages[::-1]], trials)
    return _with_write_doubts(_with_rules_tried(draft, row), write)


def with_model_doubt(draft: DraftManifest) -> DraftManifest:
    if draft.options.model:
        return draft
    doubt = f"No model was named, so the draft names {DEFAULT_MODEL}. It was not tried."
    if not draft.needs_model:
        doubt = (
            "No model was named, so a row fails if the routine cannot do it. For one to take over, "
            f"write `model: {{provider: anthropic, name: {DEFAULT_MODEL}}}`."
        )
    return draft.doubting("model", doubt)


def _with_receipt(draft: DraftManifest, found: DraftManifest | None) -> DraftManifest:
    if not (found and found.receipt):
        return draft.doubting(
            "receipt",
            "There is no receipt, so no row can be verified. No read that was watched finds the "
            "record, exactly once, from the row alone, and only once it is saved. For an update it "
            "must show the changed value. Add one, or draft again with another --row, "
            f"and search for the record by its {_listed(draft.cells.sample.key)} after saving it.",
        )
    draft = replace(draft, receipt=found.receipt, shown=found.shown, is_update=found.is_update)
    if draft.is_update:
        doubt = "The records are there before they are saved, so the write is taken for an update."
        draft = draft.doubting("write", f"{doubt} If it makes a new record, remove `kind`.")
    if not names_a_column(found.receipt.get("url")) and not found.receipt.keys() & {"body", "form"}:
        draft = draft.doubting(
            "receipt",
            "The receipt reads a whole list, since no search for the key was watched. It misses a "
            "record that the list leaves out, or has on a later page.",
        )
    return draft.having_tried(
        "The receipt finds the row that was entered, and not one that was not."
    )


async def _with_login(
    draft: DraftManifest, exchanges: Sequence[Exchange], trials: Trials
) -> DraftManifest:
    login = draft.login
    assert login
    if found := await trials.find_signed_in(draft, exchanges):
        draft = replace(draft, signed_in=found[0])
        draft = draft.having_tried("`signed_in` passes with the session, and fails without it.")
        if not found[1]:
            doubt = "`signed_in` does not name the user, so a change of account would not show."
            draft = draft.doubting("signed_in", doubt)
    else:
        url = str((draft.receipt or {}).get("url", draft.options.url))
        draft = replace(draft, signed_in={"url": "/".join(url.split("/")[:3]) + "/"}).doubting(
            "signed_in",
            "No read that was watched tells the signed-in from the signed-out, so this one is a "
            "guess. Name a page that only the signed-in get, with a text on it.",
        )
    if "password" not in login.places:
        return draft.doubting(
            "login",
            "No password was seen in a form or in JSON, so a person signs in, with `deskfleet "
            "login`. If the site needs no sign-in, remove the login.",
        )
    if not (login.user or "user" in login.places):
        draft = draft.doubting("login", "The user's name was not recognised. Add it to the prompt.")
    if unnamed := [name for name in login.places if name not in draft.options.secrets]:
        doubt = (
            f"Say where the value of {_listed(unnamed)} is kept, or set the variable named here."
        )
        doubt += " A code that is mailed or texted needs `by: person`." * ("code" in unnamed)
        draft = draft.doubting("secrets", doubt)
    return draft


def _with_rules_tried(draft: DraftManifest, exchanges: Sequence[Exchange]) -> DraftManifest:
    assert draft.write
    sample, saved = draft.cells.sample, draft.write.exchange
    if draft.rules.unsafe:
        draft = draft.doubting(
            "unsafe",
            "The requests in `egress.unsafe` may change something, and nothing stops a repeat of "
            "them. Move one that only reads to `reads`, and declare one that matters in `writes`.",
        )
    task = draft.load(sample.lines).tasks[0]
    refused = refused_by_rules(task, exchanges, saved)
    if not refused:
        return draft.having_tried(f"The {len(exchanges)} requests of the row pass its rules.")
    names = dict.fromkeys(f"{each.parsed.method} {url_pattern(each, sample)}" for each in refused)
    return draft.doubting(
        "write",
        f"A run would refuse these watched requests: {', '.join(names)}. "
        "Declare one that changes the record in `writes`. `deskfleet run --dry-run` says more.",
    )


def _with_write_doubts(draft: DraftManifest, write: DraftedWrite) -> DraftManifest:
    sample = draft.cells.sample
    if not (sample.given_key or sample.group_by):
        doubt = f"{_listed(sample.key)} is taken to identify a record, as it differs in each row."
        draft = draft.doubting("key", f"{doubt} If the site may have it twice, choose another.")
    if sum(not each.was_refused for each in write.attempts) > 1:
        doubt = "The write was sent more than once, and a run sends it only once."
        draft = draft.doubting("write", f"{doubt} Look for a second copy of the record.")
    if sample.group_by and len(sample.lines) == 1:
        doubt = "The record had one line, which does not show how lines are numbered."
        draft = draft.doubting("require", f"{doubt} Draft from one with several, with --row.")
    sent = {*sample.key, *(each.column for each in write.fields.values())}
    shown = {each.column for each in draft.shown}
    if unproved := [column for column in sample.columns if column not in sent | shown]:
        draft = draft.doubting(
            "require",
            f"Nothing checks {_listed(unproved)}: the site may know a value by an id of its own, "
            "or the row's was empty, or too common to trace.",
        )
    if late := [column for column in sample.columns if column in shown - sent]:
        doubt = (
            f"Only the receipt checks {_listed(late)}, so a wrong value is found once it is saved."
        )
        draft = draft.doubting("require", doubt)
    if draft.receipt and not write.rejected:
        draft = draft.doubting(
            "rejected",
            "No refusal of the write was watched, so there is no `rejected`. Unless the site "
            "answers 422, a row that it refuses ends `unknown`, for a person to settle.",
        )
    for doubt in dict.fromkeys(each.doubt for each in draft.used if each.doubt):
        draft = draft.doubting("for_each", doubt)
    return draft


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
