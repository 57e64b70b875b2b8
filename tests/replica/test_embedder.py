import numpy as np
import pytest

from graphmem import AgentMemory, EmbedderError, EmbedderMismatchError
from tests.support.embedders import WordEmbedder


@pytest.mark.parametrize("other", [WordEmbedder(salt=1), WordEmbedder(dimension=16)], ids=["model", "size"])
def test_another_embedder_is_refused_with_the_cure(config, mem, other):
    mem.record_reward("the disk is full", "clean", 1)
    with AgentMemory(config, other) as wrong:
        for call in (
            lambda: wrong.record_reward("new", "a", 1),
            lambda: wrong.reward.search("disk"),
            lambda: wrong.policy().best_action("disk"),
        ):
            with pytest.raises(EmbedderMismatchError, match="graphmem reembed"):
                call()
    assert mem.reward.get_policy_summary()["total"] == 1


def test_reading_an_empty_store_does_not_tie_it_to_an_embedder(config, mem):
    with AgentMemory(config, WordEmbedder(salt=1)) as reader:
        assert reader.reward.search("anything") == []
    assert mem.record_reward("s", "a", 1)


@pytest.mark.parametrize(
    "answer",
    [
        lambda texts: np.full((len(texts), 4), np.nan),
        lambda texts: np.ones((len(texts) + 1, 4)),
        lambda texts: np.ones((len(texts), len(texts[0]))),
        lambda texts: None,
        lambda texts: 1 / 0,
    ],
)
def test_a_broken_embedder_stores_nothing(config, answer):
    with AgentMemory(config, type("Broken", (), {"embed_batch": staticmethod(answer)})()) as mem:
        with pytest.raises(EmbedderError, match="embed"):
            mem.record_reward("s", "a", 1)
        assert mem.policies() == []
