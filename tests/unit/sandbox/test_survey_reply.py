"""The limits of a guest's reply to a survey."""

import json

import pytest
from pydantic import ValidationError

from deskfleet.actions import Locator
from deskfleet.sandbox.desktop._survey_reply import SurveyReply

BLANK = {"role": None, "name": None, "label": None, "within": [], "column": None, "nth": None}
EDIT = BLANK | {"role": "button", "within": ["Ann\x1b", ["Code", "C-7"]]}


def survey(**changes):
    element = {"ref": "ref_1", "role": "button", "locators": [EDIT], "record": []}
    element |= {"is_field": False, "value": None} | changes
    reply = {"digest": "0" * 64, "controls": [["button", "Edit"]], "element": element}
    return SurveyReply.model_validate_json(json.dumps(reply)).convert()


def test_a_locator_that_no_script_could_hold_is_left_out():
    odd = [BLANK, BLANK | {"label": ":"}, EDIT | {"nth": 0}, EDIT | {"name": "x" * 501}]
    kept = survey(locators=[*odd, EDIT]).element.locators
    assert kept == (Locator(role="button", within=["Ann ", {"Code": "C-7"}]),)


@pytest.mark.parametrize(
    "changes",
    [
        {"ref": "body"},
        {"locators": [EDIT] * 61},
        {"locators": [EDIT | {"ref": "ref_2"}]},
        {"record": ["x"] * 25},
        {"value": 1},
        {"value": "x" * 50_001},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_a_reply_beyond_its_limits_is_refused(changes):
    with pytest.raises(ValidationError):
        survey(**changes)
