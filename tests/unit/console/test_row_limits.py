"""The limits on requests that carry rows, and posted JSON as a file of rows."""

import json
from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfleet.console._bodies import RateLimits
from deskfleet.console._errors import ApiError
from deskfleet.console._uploads import Upload, Uploads
from deskfleet.jobs import posted_rows
from deskfleet.manifest import RowFile

VALUES = st.recursive(
    st.text() | st.integers(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


@given(
    st.lists(st.dictionaries(st.text(), VALUES, min_size=1, max_size=3), min_size=1, max_size=4),
    st.sampled_from([None, 1]),
)
def test_each_posted_row_is_on_the_line_after_its_index(rows, indent):
    file, digest = posted_rows(json.dumps(rows, indent=indent, ensure_ascii=False).encode())
    assert [json.loads(line) for line in file.data.decode("utf-8-sig").split("\n")] == rows
    assert digest == posted_rows(json.dumps(rows, sort_keys=True).encode()).digest


def test_rows_that_would_be_entered_differently_have_different_digests():
    cells = "1.5", "1.50", '"1.5"', "null", '"null"', '[{"a": 1}, {"a": 2}]', '[{"a": 2}, {"a": 1}]'
    digests = {posted_rows(f'[{{"a": {cell}}}]'.encode()).digest for cell in cells}
    assert len(digests) == len(cells)


def refusal(limits, name):
    with pytest.raises(ApiError) as refused, limits.admit(name):
        pass
    response = refused.value.response()
    return response.status_code, response.headers["Retry-After"]


def test_a_token_is_limited_by_the_minute_and_at_once(monkeypatch):
    limits, now = RateLimits(), 100.0
    monkeypatch.setattr("deskfleet.console._bodies.monotonic", lambda: now)
    for _ in range(120):
        with limits.admit("busy"):
            pass
    now += 45
    assert refusal(limits, "busy") == (429, "15")
    with ExitStack() as under_way:
        for _ in range(16):
            under_way.enter_context(limits.admit("other"))
        assert refusal(limits, "other") == (429, "1")
    now += 15
    with limits.admit("busy"), limits.admit("other"):
        pass


def test_uploads_expire_and_their_memory_is_bounded():
    uploads, large = Uploads(), RowFile("a.csv", bytes(16 * 2**20))
    uploads.add(old := Upload("job", "v", "owner", large, expires=0))
    with pytest.raises(ApiError, match="expired"):
        uploads.find(old.id, "job", "owner")
    uploads.expire()
    for number in range(16):
        uploads.add(Upload("job", "v", f"owner-{number}", large))
    with pytest.raises(ApiError, match="Too many"):
        uploads.add(Upload("job", "v", "late", large))
