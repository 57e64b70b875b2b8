import pytest
from hypothesis import HealthCheck, settings

from graphmem import AgentMemory
from tests.support.embedders import WordEmbedder
from tests.support.stores import STORES, fresh_config

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(params=STORES)
def config(request, tmp_path):
    """An empty store of each kind that is at hand."""
    with fresh_config(request.param, tmp_path) as config:
        yield config


@pytest.fixture
def mem(config):
    """A memory with a quick embedder, to which texts are as similar as the words that they share."""
    with AgentMemory(config, WordEmbedder()) as mem:
        yield mem


@pytest.fixture
def real_mem(config):
    """A memory with the default model."""
    with AgentMemory(config) as mem:
        yield mem


@pytest.fixture
def policy(mem):
    return mem.policy()
