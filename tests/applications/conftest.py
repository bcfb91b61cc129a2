"""Tests against three real, unpatched applications, with scripts in place of a model.

Roundup stands for server-rendered forms, Tryton for a single-page ERP on JSON-RPC, and Streamlit
for React widgets over a WebSocket. Each gets a create, an update, a rejected row and a rerun, and
the tests then read its own database. `test_logins.py` runs whole batches with one sign-in, and
`test_components.py` drives published widget libraries.
`make applications` installs them in about three minutes, and `pytest tests/applications` runs the
tests.
"""

import pytest

from tests.applications.install import PASSWORD


@pytest.fixture
def deskfleet(deskfleet, image):
    """With each application's password, and time for a page on a busy machine."""
    deskfleet.env |= {f"{site}_PASSWORD": PASSWORD for site in ("TRACKER", "ERP", "CLAIMS")}
    (deskfleet.home / "config.yaml").write_text("timeouts: {settle: 20}")
    return deskfleet


def pytest_itemcollected(item):
    """These tests are three times as slow on a busy machine, and the first may have to install."""
    item.add_marker(pytest.mark.timeout(900))
