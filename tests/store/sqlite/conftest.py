import pytest

from tests.support.files import opened


@pytest.fixture
def path(tmp_path):
    """A closed store with one node."""
    path = tmp_path / "odd ?#% [name].db"
    with opened(path) as mem:
        mem.record_reward("s", "a", 1, id="first")
    return path
