import pytest

from tests.runs import without_ornaments


@pytest.fixture(autouse=True)
def quick_runs():
    with without_ornaments():
        yield
