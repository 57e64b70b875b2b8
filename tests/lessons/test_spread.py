import numpy as np
import pytest

from graphmem import AgentMemory
from tests.support.embedders import WordEmbedder


class Crowded(WordEmbedder):
    """As with some models, any two texts have a cosine near 0.9."""

    def embed_batch(self, texts):
        return [each / np.linalg.norm(each) + 3 / self.dimension**0.5 for each in super().embed_batch(texts)]


@pytest.mark.parametrize("embedder", [WordEmbedder, Crowded])
def test_the_same_intent_leads_unrelated_ones_by_over_two_deviations_under_any_model(config, embedder):
    with AgentMemory(config, embedder()) as mem:
        mem.policy("experience").configure(min_similarity=-1)
        for number in range(128):
            mem.experience.write(f"a{number} b{number} c{number}", f"Lesson {number}")
        found = mem.experience.retrieve("a0 b0 c0", q_weight=0, top_k_semantic=128, top_k_q=128)
    assert found[0].intent == "a0 b0 c0" and found[0].score - found[1].score > 2
