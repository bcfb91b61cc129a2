"""What the host accepts from the guest about tabs, elements and a page's text."""

import asyncio
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfleet.actions import Locator, RunScript
from deskfleet.errors import SandboxError
from deskfleet.sandbox.desktop import _channel
from deskfleet.sandbox.desktop._channel import GuestChannel
from deskfleet.sandbox.desktop._reading import PageReader
from deskfleet.settings import Timeouts
from deskfleet_guest.protocol import MAX_CONTROLS, MAX_READING, MAX_REPORT, MAX_TABS, encode
from tests.unit.sandbox.test_desktop_client import ok, scripted_guest

TAB = {"id": "tab_1", "title": "", "url": "", "active": True}
STATE = {"tabs": [TAB], "downloads": [], "dialog": None, "viewport": [0, 1, 2, 3]}
CONTROL = {"ref": "ref_1", "role": "button", "name": "Save", "box": [0, 0, 9, 9], "detail": ""}
BUTTON = {"role": "button", "name": "", "box": None, "password": False}


@pytest.mark.parametrize(
    "change",
    [
        {"tabs": [TAB | {"active": False}]},
        {"tabs": [TAB, TAB | {"id": "tab_2"}]},
        {"tabs": [TAB, TAB | {"active": False}]},
        {"tabs": [TAB | {"id": "tab_1\n"}]},
        {"tabs": [TAB | {"id": f"tab_{n}", "active": not n} for n in range(MAX_TABS + 1)]},
        {"viewport": [0, 0, 3, 3]},
        {"viewport": [1, 1, 1, 3]},
    ],
)
async def test_a_state_that_cannot_be_true_ends_the_guest(change):
    async with scripted_guest(ok(STATE), ok(STATE | change)) as (desktop, _):
        assert (await desktop.pages.state()).viewport == (0, 1, 2, 3)
        with pytest.raises(SandboxError, match="broke the protocol"):
            await desktop.pages.state()


async def test_an_element_cannot_be_actionable_off_the_screen():
    async with scripted_guest(ok({"element": BUTTON, "point": [2, 0]})) as (desktop, _):
        with pytest.raises(SandboxError, match="outside the screen"):
            await desktop.pages.wait_actionable("ref_1")


async def test_a_report_is_cleaned_and_capped():
    script = RunScript(code="1")
    async with scripted_guest(ok("a\n\x1b"), ok("x" * (MAX_REPORT + 1))) as (desktop, _):
        assert await desktop.pages.perform(script) == "a\n "
        with pytest.raises(SandboxError, match="malformed"):
            await desktop.pages.perform(script)


@given(st.text('"\\,[{a', max_size=6))
def test_values_are_counted_outside_strings_whatever_those_hold(text):
    def is_refused(value):
        return _channel.has_too_many_values(bytearray(ok(value)[8:]), _channel._MAX_JSON_VALUES)

    assert not is_refused([text, "," * 40_000, text])
    assert is_refused([text, [0] * 31_000, text])


async def reply_with(value, query):
    ours, theirs = socket.socketpair()
    channel = GuestChannel(ours, timeout=30)
    with theirs:
        reply = encode({"status": "ok", "value": value})
        sending = asyncio.create_task(asyncio.to_thread(theirs.sendall, reply))
        try:
            return await query(PageReader(channel, Timeouts()))
        finally:
            await sending
            channel.close("The test is over.")


async def test_a_reading_may_be_full_of_commas_and_loses_its_control_characters():
    commas = "," * (MAX_READING - 3)
    assert await reply_with(f"\x1b\t\n{commas}", PageReader.text) == f" \t\n{commas}"


@pytest.mark.parametrize(
    ("value", "query"),
    [
        pytest.param("x" * (MAX_READING + 1), PageReader.text, id="long"),
        (None, PageReader.text),
        ("ref_1\n", lambda reader: reader.resolve_locator(Locator(name="Save"))),
        ([CONTROL] * (MAX_CONTROLS + 1), PageReader.controls),
        ([CONTROL | {"box": [9, 0, 9, 9]}], PageReader.controls),
        ([CONTROL | {"role": 'button "Pay"'}], PageReader.controls),
        ([CONTROL | {"name": "x" * 201}], PageReader.controls),
    ],
)
async def test_a_reply_out_of_bounds_ends_the_sandbox(value, query):
    with pytest.raises(SandboxError, match="malformed reply"):
        await reply_with(value, query)
