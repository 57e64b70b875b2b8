import contextlib

import pytest

from graphmem.store import open_store
from tests.support.batches import SPACE


@pytest.fixture
def store(config):
    with contextlib.closing(open_store(config)) as store:
        store.claim_space(SPACE)
        yield store
