import pytest

from graphmem import AgentMemory, MemoryConfig, Step, StoreError, salvage_store
from tests.support.embedders import WordEmbedder


@pytest.mark.parametrize(("whole", "altered"), [(b"detonate", b"detonatd"), (b"rule:", b"ruld:")])
def test_a_flipped_bit_does_not_lift_a_ban_unnoticed(tmp_path, whole, altered):
    config = MemoryConfig(path=tmp_path / "store.db")
    with AgentMemory(config, WordEmbedder()) as mem:
        mem.policy().record_steps([Step("the door is stuck", "push", 1)])
        mem.policy().ban("detonate")
    config.path.write_bytes(config.path.read_bytes().replace(whole, altered))
    with AgentMemory(config, WordEmbedder()) as mem, pytest.raises(StoreError, match="A rule"):
        mem.policy().best_action("the door is stuck")
    assert "A rule of 'default' is lost." in salvage_store(config, tmp_path / "saved.jsonl").lost
