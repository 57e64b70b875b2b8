import pytest

from graphmem import connect
from tests.support.chats import CAREFUL, HASTY, store
from tests.support.stores import fresh_config


@pytest.fixture
def config(tmp_path):
    """An adapter sees no store."""
    with fresh_config("sqlite", tmp_path) as config:
        yield config


@pytest.fixture
def policy(policy):
    store(policy, *[(CAREFUL, 1), (HASTY, 0)] * 2)
    return policy


@pytest.fixture
def remote(mem, policy, serve):
    with connect(serve(mem)) as remote:
        yield remote.policy()
