"""One seeded history of writes gives the same answers on both stores."""

import dataclasses
import random
from datetime import UTC, datetime, timedelta

import pytest

from graphmem import AgentMemory, MemoryConfig, Step
from tests.support.embedders import WordEmbedder

PLACES = ["hall", "Hall", "cellar", "café", "屋根", "yard 'one'", "yard\0two", "attic"]
STATES = [f"{mood} in the {place}" for mood in ("lost", "stuck") for place in PLACES]
# A locale would order these otherwise, or take some for equal.
ACTIONS = ["go", "Go", "Zoom", "\u00e9lan", "e\u0301lan", "a b", "ab"]
POLICIES = ["caf\u00e9", "cafe\u0301"]
START = datetime(2026, 1, 1, tzinfo=UTC)


def live(mem, seed):
    """Makes the writes, and yields answers on the way, so that catching up is compared too."""
    rng, written = random.Random(seed), {name: [] for name in POLICIES}
    for turn in range(60):
        name = rng.choice(POLICIES)
        policy, ids, kind = mem.policy(name), written[name], rng.random()
        if kind < 0.6 or len(ids) < 2:
            ids += policy.record_steps(steps(rng, turn))
            if rng.random() < 0.5:
                policy.episode(f"episode {turn}").finish(rng.choice([-2, 0.1, 5]))
        elif kind < 0.7:
            mem.reward.record_transition(rng.choice(ids), rng.choice(ids), rng.choice(ACTIONS))
        elif kind < 0.8:
            mem.reward.delete(ids.pop(rng.randrange(len(ids))))
        elif kind < 0.9:
            node = mem.reward.retrieve(rng.choice(ids))
            mem.reward.update(dataclasses.replace(node, reward=3.0, state_description=rng.choice(STATES)))
        else:
            policy.configure(discount=rng.choice([0.0, 0.5, 0.9]), half_life=rng.choice([None, timedelta(1)]))
        lesson = mem.experience.write(rng.choice(STATES), f"lesson {turn}", id=f"lesson {turn}")
        mem.experience.feedback([lesson.id], rng.random())
        if turn % 6 == 5:
            yield from answers(mem, policy, rng.choice(STATES), rng.choice(ids))


def steps(rng, turn):
    for index in range(rng.randint(1, 5)):
        yield Step(
            rng.choice(STATES),
            rng.choice(ACTIONS),
            rng.choice([-1, 0, 0.1, 1]),
            state_key=rng.choice([None, None, None, "key"]),
            episode=f"episode {turn}",
            id=f"step {turn}/{index}",
            context={"turn": turn, "share": 1.0},
            created_at=START + timedelta(hours=turn, microseconds=index),
        )


def answers(mem, policy, state, id):
    for text in (state, f"very {state} again"):
        yield policy.rank_actions(text), policy.rank_actions(text, valid_actions=ACTIONS[:4], horizon=2)
        yield policy.plan(text), policy.successors(text, depth=2)
        yield [policy.episode().act(text, ACTIONS, explore=True, epsilon=0.3, seed=n) for n in range(4)]
        yield mem.reward.search(text, top_k=7), mem.reward.search(text, top_k=3, policy=policy.name)
        yield mem.reward.get_best_action(text, policy.name), mem.experience.retrieve(text)
    yield list(policy.to_networkx().nodes(data=True)), policy.configure(), mem.policies()
    yield mem.reward.get_action_stats(policy.name), mem.reward.get_policy_summary(policy.name)
    yield mem.reward.get_by_policy(policy.name, 999), [episode.id for episode in policy.episodes()]
    yield mem.reward.get_successor_states(id, depth=3), mem.reward.get_predecessor_states(id, depth=3)


def flattened(value):
    """Every leaf in order, with its type."""
    if dataclasses.is_dataclass(value):
        value = dataclasses.asdict(value)
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in flattened(item)]
    return [(type(value), value)]


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.slow
def test_both_stores_answer_alike(mem, tmp_path, seed):
    compared = 0
    with AgentMemory(MemoryConfig(path=tmp_path / "twin.db"), WordEmbedder()) as embedded:
        for ours, theirs in zip(live(mem, seed), live(embedded, seed), strict=True):
            expected = [
                (kind, pytest.approx(leaf, rel=1e-9, abs=1e-12) if kind is float else leaf)
                for kind, leaf in flattened(theirs)
            ]
            assert flattened(ours) == expected
            compared += len(expected)
    assert compared > 10_000
