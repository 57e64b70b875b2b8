from graphmem import AgentMemory, MemoryConfig, diagnose
from tests.support.embedders import WordEmbedder


def troubles(config, embedder):
    return {found.check: found for found in diagnose(config, embedder) if found.status != "ok"}


def test_a_missing_analysis_is_a_warning_with_its_cure(config, mem):
    mem.record_reward("s", "a", 1, policy="two words")
    warning = troubles(config, WordEmbedder())["analysis"]
    assert warning.status == "warning" and "--policy 'two words'" in warning.cure
    mem.policy("two words").analyze()
    assert "analysis" not in troubles(config, WordEmbedder())


def test_another_model_is_a_failure_until_the_store_is_moved_to_it(config, mem):
    mem.record_reward("s", "a", 1)
    assert troubles(config, WordEmbedder(salt=1))["vectors"].status == "failure"
    with AgentMemory(config, WordEmbedder(salt=1)) as moved:
        assert moved.reembed() == 2
    assert "vectors" not in troubles(config, WordEmbedder(salt=1))


def test_a_missing_store_is_a_finding_and_is_not_created(tmp_path):
    assert troubles(MemoryConfig(path=tmp_path / "absent.db"), WordEmbedder())["store"].status == "failure"
    assert not any(tmp_path.iterdir())
