from collections import Counter

import pytest

from graphmem import AgentMemory, ConflictError, Step
from tests.support.embedders import WordEmbedder


def test_another_handle_can_resume_an_episode_and_reward_it_later(config, policy):
    with policy.episode() as episode:
        episode.record("a", "go")
    with AgentMemory(config, WordEmbedder()) as other:
        resumed = other.policy().episode(id=episode.id)
        resumed.record("b", "answer", 0.5)
        resumed.finish(1)
    assert [(n.index, n.terminated, n.final_reward) for n in episode.steps()] == [
        (0, False, None),
        (1, True, 1),
    ]
    assert policy.value_backup().value("a") == pytest.approx(0.95 * 1.5)


def test_finishing_again_replaces_the_late_reward(mem, policy):
    episode = policy.episode()
    episode.record("a", "go", 1)
    for reward, total in ((2, 3), (2, 3), (-1, 0)):
        episode.finish(reward)
        assert policy.value_backup().value("a") == mem.reward.get_policy_summary()["avg_reward"] == total


def test_a_time_limit_does_not_become_a_terminal_state(policy):
    policy.record_steps([Step("b", "win", 1)])
    abandoned, cut, cut_earlier = (policy.episode() for _ in range(3))
    with abandoned:
        abandoned.record("a", "go", next_state="b")
    cut.record("a", "go", next_state="b")
    cut.finish(truncated=True)
    cut_earlier.record("a", "go", next_state="b", truncated=True)
    cut_earlier.finish()
    advice = policy.best_action("a")
    assert (advice.count, advice.value) == (3, pytest.approx(0.95))


@pytest.mark.parametrize(
    ("earlier", "is_linked"),
    [
        ({}, True),
        ({"next_state": " b"}, True),
        ({"next_state": "c"}, False),
        ({"next_state_key": "b"}, False),
        ({"terminated": True}, False),
        ({"truncated": True}, False),
    ],
)
def test_consecutive_steps_are_linked_unless_the_earlier_says_otherwise(mem, policy, earlier, is_linked):
    first = policy.episode("e").record("a", "go", **earlier)
    mem.policy("other").episode("e").record("x", "go")
    second = policy.episode("e").record("b", "go")
    assert [node["id"] for node in mem.reward.get_successor_states(first)] == [second] * is_linked


def test_episodes_are_paged_newest_first_and_can_be_deleted(policy):
    policy.record_steps(Step("s", "a", episode=episode) for episode in ["x", "y", None, "x", "z"])
    assert [episode.id for episode in policy.episodes(limit=2)] == ["z", "y"]
    assert [episode.id for episode in policy.episodes(after="y")] == ["x"]
    assert policy.episode("x").delete() == 2
    assert [episode.id for episode in policy.episodes()] == ["z", "y"]


def test_without_advice_only_exploring_gives_an_action(mem, policy):
    episode = policy.episode()
    assert episode.act("s", ["a", "b"]) is None
    assert episode.act("s", ["a", "b"], explore=True) in ("a", "b")
    assert episode.act("s", ["a", "b"], epsilon=1e-9) in ("a", "b")
    assert mem.policies() == []
    episode.record("s", "a")
    assert episode.steps()[0].valid_actions == ["a", "b"]


@pytest.mark.parametrize(("exit_reward", "second"), [(0.5, "exit"), (-30, "stay")])
def test_a_paying_loop_is_left_for_a_decent_exit_only(policy, exit_reward, second):
    policy.record_steps([Step("s", "stay", 1, next_state="s"), Step("s", "exit", exit_reward)])
    episode = policy.episode()
    assert episode.act("s", ["stay", "exit"]) == "stay"
    episode.record("s", "stay", 1, next_state="s")
    assert episode.act("s", ["stay", "exit"]) == second
    assert policy.episode(episode.id).act("s", ["stay", "exit"]) == second
    assert policy.episode().act("s", ["stay", "exit"]) == "stay"


def test_an_action_that_depends_on_luck_may_be_repeated(policy):
    policy.record_steps(
        [Step("ice", "push", next_state="ice"), Step("ice", "push", 1), Step("ice", "quit")] * 9
    )
    episode = policy.episode()
    episode.record("ice", "push", next_state="ice")
    assert episode.act("ice", ["push", "quit"]) == "push"


def test_exploring_tries_what_no_neighbour_tried_and_then_their_best(policy):
    policy.record_steps([Step("the disk is full", "good", 1), Step("the disk is full", "bad", -1)])
    taken = []
    for _ in range(3):
        episode = policy.episode()
        taken.append(episode.act("the disk is nearly full", ["bad", "good", "new"], explore=True))
        episode.record("the disk is nearly full", taken[-1], terminated=True)
    assert taken == ["new", "good", "bad"]


def test_exploring_goes_back_for_an_action_left_untried_further_on(policy):
    policy.record_steps(
        [
            Step("start", "sure", 1, valid_actions=["sure", "far"]),
            Step("start", "far", next_state="cave", valid_actions=["sure", "far"]),
            Step("cave", "rest", valid_actions=["rest", "dig"]),
        ]
    )
    assert policy.episode().act("start", ["sure", "far"], explore=True) == "far"
    policy.record_steps([Step("cave", "dig")])
    assert policy.episode().act("start", ["sure", "far"], explore=True) == "sure"


def test_one_seed_repeats_a_run_and_varies_within_it(mem):
    def run(policy, seed):
        episode = mem.policy(policy).episode()
        for _ in range(12):
            episode.record("s", episode.act("s", ["a", "b", "c"], epsilon=1, seed=seed), next_state="s")
        return [node.action for node in episode.steps()]

    first = run("p", 1)
    assert first == run("q", 1) != run("r", 2)
    assert len(Counter(first)) > 1


def test_an_episode_counts_from_the_moment_it_is_finished(policy):
    policy.configure(finished_only=True)
    episode = policy.episode()
    episode.record("a", "go")
    episode.record("b", "answer")
    assert policy.best_action("a") is None
    episode.finish(1)
    assert policy.best_action("a").value == pytest.approx(0.95)


@pytest.mark.parametrize("offers", [(["a", "b"], None), (None, ["a", "b"]), (["a"], ["a", "b"])], ids=str)
def test_a_record_that_is_sent_again_through_another_handle_is_a_no_op(policy, offers):
    for offered in offers:
        episode = policy.episode("e")
        if offered:
            episode.act("s", offered, explore=True)
        episode.record("s", "a", 1, id="step")
    assert [step.valid_actions for step in episode.steps()] == [offers[0]]
    for other in ({"reward": 2}, {"reward": 1, "valid_actions": ["a", "c"]}):
        with pytest.raises(ConflictError):
            episode.record("s", "a", id="step", **other)
