"""Which of a page's rewritings of a value leave its meaning alone."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfleet_guest.agent.browser._masks import means_the_same

SAME = [
    ("5551234567", "(555) 123-4567"),
    ("555-123-4567", "5551234567"),
    ("+15551234567", "+1 (555) 123-4567"),
    ("4111111111111111", "4111 1111 1111 1111"),
    ("SW1A1AA", "SW1A 1AA"),
    ("1228", "12/28"),
    ("-1234.50", "-1,234.50"),
    (" Ann  Lee ", "Ann Lee"),
]
CHANGED = [
    ("1.50", "150"),
    ("150", "1.50"),
    ("1500", "1,500"),
    ("1,50", "1.50"),
    ("-5551234567", "5551234567"),
    ("5551234567", "5551234567-"),
    ("5551234567", "(5551234567)"),
    ("+4712345678", "4712345678"),
    ("10 -20", "10 20"),
    ("10-20", "1020"),
    ("12", "1/2"),
    ("1/12/2026", "11/2/2026"),
    ("50", "50%"),
    ("Ann Marie", "AnnMarie"),
    ("ab12", "AB12"),
    ("a\nb", "a b"),
    ("-", ""),
]


@pytest.mark.parametrize("pair", SAME + CHANGED)
def test_only_the_layout_may_differ(pair):
    assert means_the_same(*pair) == (pair in SAME)


@given(st.from_regex(r"-?[0-9]{1,12}(\.[0-9]{1,3})?", fullmatch=True), st.data())
def test_a_number_that_gains_or_loses_a_digit_a_point_or_its_sign_has_changed(number, data):
    at = data.draw(st.integers(0, len(number) - 1))
    less = number[:at] + number[at + 1 :]
    assert not means_the_same(number, less) and not means_the_same(less, number)
