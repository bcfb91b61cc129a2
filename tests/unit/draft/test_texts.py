"""What a draft writes stays text, and its matchers find a value in each spelling."""

from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfleet.draft._addresses import with_key
from deskfleet.draft._cells import Cells
from deskfleet.draft._sample import Sample
from deskfleet.draft._words import is_read
from deskfleet.manifest.parse.images import as_data
from deskfleet.manifest.parse.template import Template
from deskfleet.manifest.parse.yaml import read_yaml
from deskfleet.manifest.typed import DateFormat
from deskfleet.manifest.writing import Noted, to_yaml
from deskfleet.writes import ParsedRequest
from tests.support.requests import JSON, post

TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=60)
DATA = st.recursive(
    TEXTS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3)
)


@given(DATA, TEXTS)
def test_any_data_with_any_comment_is_read_back_as_it_was(data, comment):
    text = to_yaml({"it": Noted([Noted(data, [comment])], [comment])}, [comment])
    assert as_data(read_yaml(Path("draft.yaml"), text=text)) == {"it": [data]}


@given(st.text("ab1 -%${}", max_size=12), st.text("ab1-{", min_size=1, max_size=3))
def test_a_text_with_the_key_taken_out_gives_the_text_again(text, key):
    template = with_key(text, Sample([[{"no": key}]], given_key=["no"]))
    assert Template.parse(template).fill({"no": key}) == text


FORMS = st.sampled_from(["DD.MM.YYYY", "MM/DD/YYYY", "DD/MM/YYYY", "YYYY-MM-DD"])


@given(st.dates(date(1990, 1, 1), date(2060, 1, 1)), FORMS, FORMS)
def test_a_date_is_found_in_the_sites_format_or_is_a_doubt(day, ours, theirs):
    other = date(2031, 12, 24)
    cells, shown = (
        [DateFormat.parse(f).write(d, "en") for d in (day, other)] for f in (ours, theirs)
    )
    sample = Sample([[{"no": str(n), "due": cell}] for n, cell in enumerate(cells)])
    found = Cells(sample).match("due", [(sample.row, shown[0])])
    if found.type and not found.doubt:
        assert (found.type[1], found.format or "YYYY-MM-DD") == (ours, theirs)
    elif not found.type:
        assert cells[0] == shown[0]


@pytest.mark.parametrize(
    "method, reads",
    [
        *[(each, True) for each in ("order.search_read", "getOrders", "form.on_change_party")],
        *[(each, False) for each in ("order.get_or_create", "saved_search.set", "order.quote")],
        *[(each, False) for each in ("checkIn", "markRead", "list.add")],
    ],
)
def test_only_a_call_that_is_named_as_a_read_is_one(method, reads):
    request = post(f'{{"id": 1, "method": "{method}", "params": []}}', JSON, target="/rpc")
    assert is_read(ParsedRequest.parse(request)) is reads
