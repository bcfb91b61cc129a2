"""Parses a model's last reply, which is either its answer or a call for a person."""

import re
from dataclasses import dataclass

from pydantic import JsonValue
from pydantic_core import from_json

from deskfleet.agent._prompt import NEEDS_PERSON
from deskfleet.agent._result import AttemptResult, Finished
from deskfleet.manifest import Task, answer_schema_error

_CALL_FOR_PERSON = re.compile(
    rf"{NEEDS_PERSON}[*_`]*:|^[ *_`#]*(?i:{NEEDS_PERSON})\b", re.MULTILINE
)
_CODE_BLOCK = re.compile(r"```(?:json)?(.*?)```", re.DOTALL)


class BadAnswer(Exception):
    """The answer does not fit the task's schema. The message is written for the model."""


@dataclass(frozen=True)
class PersonNeeded:
    """The model has stopped to call for a person, as for a CAPTCHA."""

    reason: str | None

    def unanswered(self) -> AttemptResult:
        """The run's result if nobody comes."""
        return AttemptResult("failed", "person_needed", "a person was needed", self.reason)


def parse_answer(text: str, task: Task) -> Finished | PersonNeeded:
    """Parses a model's last reply. Raises BadAnswer.

    A valid structured answer may quote the call for a person. In any other reply, it is a call.
    """
    call = _CALL_FOR_PERSON.search(text)
    if task.answer is not None:
        try:
            return Finished(_parse_structured(text, task.answer, whole=bool(call)))
        except BadAnswer:
            if not call:
                raise
    if call:
        return PersonNeeded(text[call.end() :].strip(" :*_`\n") or None)
    return Finished(text or None)


def calls_for_person(text: str) -> bool:
    return bool(_CALL_FOR_PERSON.search(text))


def end_without_answer(task: Task, *, dry_run: bool) -> Finished | AttemptResult:
    """The end for a model that sends only empty replies. Only checks can make that a success."""
    checked = task.verify or any(write.receipt and not write.optional for write in task.writes)
    if checked and task.answer is None and not dry_run:
        return Finished()
    return AttemptResult("failed", "bad_reply", "the model stopped without acting or answering")


def _parse_structured(text: str, schema: dict[str, JsonValue], *, whole: bool) -> JsonValue:
    """Unless `whole`, the last code block is tried too: models like to wrap JSON in one."""
    answer = _parse_json([text] if whole else [text, *_CODE_BLOCK.findall(text)[-1:]])
    if problem := answer_schema_error(schema, answer):
        raise BadAnswer(problem)
    return answer


def _parse_json(candidates: list[str]) -> JsonValue:
    for candidate in candidates:
        try:
            value: JsonValue = from_json(candidate.strip(), allow_inf_nan=False)
        except ValueError:
            continue
        return value
    raise BadAnswer("it is not JSON")
