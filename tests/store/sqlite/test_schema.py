import pytest

from graphmem import StoreError
from graphmem.store.sqlite.schema import PAGE_SIZE
from tests.support.files import opened, root_of, write


def test_a_damaged_index_of_names_is_an_error_and_no_empty_policy(tmp_path):
    with opened(path := tmp_path / "a.db") as mem:
        write(mem, "step")
        mem.policy().ban("a")
    data, page = bytearray(path.read_bytes()), root_of(path, "sqlite_autoindex_policies_1")
    data[(page - 1) * PAGE_SIZE + 4] = 0  # Its number of entries.
    path.write_bytes(data)
    with opened(path) as mem:
        assert mem.policy("another").rules() == []
        with pytest.raises(StoreError, match="damaged"):
            mem.policy().rules()
