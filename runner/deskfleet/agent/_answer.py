"""A model's last reply: an answer, or a call for a person."""

import re

from pydantic import JsonValue
from pydantic_core import from_json

from deskfleet.agent._job import Ending
from deskfleet.agent._prompt import NEEDS_PERSON
from deskfleet.manifest import Task, schema_problem

_PERSON = re.compile(rf"^[\W_]*{NEEDS_PERSON}\b[\W_]*(.*)", re.DOTALL | re.MULTILINE)
_FENCED = re.compile(r"```(?:json)?(.*?)```", re.DOTALL)


class BadAnswer(Exception):
    """The message is written for the model."""


def read_answer(text: str, task: Task) -> Ending:
    at = text.find(NEEDS_PERSON)
    if at >= 0 and (call := _PERSON.match(text, text.rfind("\n", 0, at) + 1)):
        return Ending("failed", "a person was needed", call[1].strip() or None)
    if task.answer is None:
        return Ending("unverified", answer=text or None)
    answer = _parse(text)
    if problem := schema_problem(task.answer, answer):
        raise BadAnswer(problem)
    return Ending("unverified", answer=answer)


def _parse(text: str) -> JsonValue:
    """Models like to put JSON in a code block, with a sentence around it."""
    for candidate in (text, *_FENCED.findall(text)[-1:]):
        try:
            value: JsonValue = from_json(candidate.strip(), allow_inf_nan=False)
        except ValueError:
            continue
        return value
    raise BadAnswer("it is not JSON")
