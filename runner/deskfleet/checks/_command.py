"""The `command` check: runs a program on the host, and reads its exit status and output."""

import asyncio
from dataclasses import replace
from functools import partial

from deskfleet.checks._context import CheckContext
from deskfleet.checks._decoys import rule_out_decoys
from deskfleet.checks._document import Document
from deskfleet.checks._expectation import Expectation
from deskfleet.checks._json_match import match_json
from deskfleet.checks._record_query import RecordQuery
from deskfleet.checks._results import PRESENT, Conclusion, Lookup
from deskfleet.checks._text import contains_word
from deskfleet.checks._text_match import ExpectedText, match_contains
from deskfleet.manifest import CommandCheck
from deskfleet.util.subprocess import MAX_OUTPUT, CommandResult, run_command

_EXIT_ABSENT = 1
_EXIT_MISMATCHED = 3


async def run_command_check(
    check: CommandCheck, context: CheckContext, query: RecordQuery
) -> Lookup:
    """Runs the command once. Secrets go in its environment, as any user can read its arguments."""
    env = {name: await context.vault.resolve(value) for name, value in check.env.items()}
    if context.files:
        env["DESKFLEET_FILES"] = str(context.files.absolute())
    result = await run_command(check.argv, seconds=check.seconds, cwd=check.cwd, env=env)
    await context.vault.reload_files()
    if result.status == 0:
        return await asyncio.to_thread(_match_output, check, result, query)
    scrubbed = CommandResult(result.status, "", context.vault.scrub_output(result.stderr))
    return Lookup(_classify_failure(result), scrubbed.exit_message)


def _classify_failure(result: CommandResult) -> Conclusion:
    """Many programs exit with 1 when they crash, so only a silent 1 means "absent"."""
    if result.status == _EXIT_MISMATCHED:
        return Conclusion.MISMATCHED
    if result.status != _EXIT_ABSENT or "Traceback (most recent call last)" in result.stderr:
        return Conclusion.UNAVAILABLE
    return Conclusion.NOT_SHOWN if result.stderr.strip() else Conclusion.ABSENT


def _match_output(check: CommandCheck, result: CommandResult, query: RecordQuery) -> Lookup:
    if check.json_ is None and check.contains is None:
        return replace(PRESENT, page=None if result.truncated else Document(result.stdout))
    if result.truncated:
        return Lookup(Conclusion.UNAVAILABLE, f"the output is over {MAX_OUTPUT >> 20} MiB")
    output, match = Document(result.stdout), partial(_match_text, check, query)
    if not (lookup := match(output)).is_present:
        return lookup
    return rule_out_decoys(Expectation(check, query), output, match)


def _match_text(check: CommandCheck, query: RecordQuery, output: Document) -> Lookup:
    if check.json_ is None:
        expected = ExpectedText(contains=check.contains, count=check.count, partial=check.partial)
        return match_contains(expected, output, query)
    lookup, contains = match_json(check.json_, output.source, query, check.count), check.contains
    if lookup.is_present and contains is not None and not contains_word(output.text, contains):
        return Lookup(Conclusion.MISMATCHED, f"the output does not contain {contains!r}")
    return lookup
