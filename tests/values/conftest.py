import pytest

from graphmem import MemoryConfig


@pytest.fixture
def config(tmp_path):
    """The numerics are the same on any store, so one will do."""
    return MemoryConfig(path=tmp_path / "values.db")
