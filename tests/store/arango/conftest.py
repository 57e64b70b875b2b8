import pytest

from graphmem import AgentMemory
from tests.support.embedders import WordEmbedder
from tests.support.standin import StandIn
from tests.support.stores import ARANGO_URL, driver, fresh_config


@pytest.fixture
def config(tmp_path):
    """Here, only ArangoDB."""
    if not ARANGO_URL:
        pytest.skip("GRAPHMEM_TEST_ARANGO_URL names no server")
    with fresh_config("arango", tmp_path) as config:
        yield config


@pytest.fixture
def db(config):
    with driver(config.arango) as db:
        yield db


@pytest.fixture(scope="module")
def standin():
    with StandIn() as server:
        yield server


@pytest.fixture
def standin_config(standin):
    with standin.database() as config:
        yield config


@pytest.fixture
def standin_mem(standin_config):
    with AgentMemory(standin_config, WordEmbedder(16)) as mem:
        yield mem
