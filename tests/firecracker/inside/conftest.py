import pytest

pytest.register_assert_rewrite("tests.firecracker.inside.jail")

from tests.firecracker.inside.jail import open_jail, traces  # noqa: E402


@pytest.fixture(scope="module")
def before():
    return traces()


@pytest.fixture(scope="class")
async def jail(before, backend, image, settings):
    async with open_jail(backend, image, settings) as jail:
        yield jail
