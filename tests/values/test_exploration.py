import random

import pytest

from graphmem import Step


def settles_on_the_gamble(policy, run):
    """Within 100 episodes it is the advice, and exploring has chosen it ten times: no lucky start will do."""
    luck, gambles = random.Random(run), 0
    for _ in range(100):
        episode = policy.episode()
        action = episode.act("table", ["sure", "gamble"], explore=True, seed=run)
        reward = 0.3 if action == "sure" else float(luck.random() < 0.7)
        episode.record("table", action, reward, terminated=True)
        gambles += action == "gamble"
        if gambles >= 10 and policy.best_action("table").action == "gamble":
            return True
    return False


@pytest.mark.slow
def test_exploring_finds_the_better_gamble_in_nine_runs_of_ten(mem):
    assert sum(settles_on_the_gamble(mem.policy(f"run {run}"), run) for run in range(100)) >= 90


RETRIES = {
    "free": lambda draw, n: ("error", 0),
    "with a varying cost": lambda draw, n: ("error", -draw.random() / 1000),
    "between two states": lambda draw, n: (f"error {'ab'[n % 2]}", 0),
    "in new words each time": lambda draw, n: (f"the request gave an error at {draw.random()}", 0),
}


@pytest.mark.parametrize("kind", RETRIES)
@pytest.mark.parametrize("seed", range(3))
def test_within_five_tries_a_retry_that_never_helped_is_left_for_the_best_other_action(policy, kind, seed):
    draw, actions = random.Random(seed), ["retry", "give up", "escalate"]
    for number in range(draw.randint(2, 30)):
        tries = [RETRIES[kind](draw, n) for n in range(4)]
        policy.record_steps(Step(state, "retry", reward, episode=str(number)) for state, reward in tries)
        for action, reward in (("give up", -9), ("escalate", -draw.uniform(1, 3))):
            policy.record_steps([Step(RETRIES[kind](draw, number)[0], action, reward, terminated=True)])
    episode, taken = policy.episode(), []
    while len(taken) < 6 and taken[-1:] in ([], ["retry"]):
        state, reward = RETRIES[kind](draw, len(taken))
        taken.append(episode.act(state, actions))
        episode.record(state, taken[-1], reward)
    assert (taken[0], taken[-1]) == ("retry", "escalate")


@pytest.mark.parametrize("slips", [False, True])
def test_an_explorer_keeps_up_a_retry_that_never_helped_only_where_chance_has_a_say(policy, slips):
    for _ in range(10):
        policy.record_steps(Step("ice", "push", next_state=to) for to in ("ice", "edge" if slips else "ice"))
        policy.record_steps([Step("edge", "push", next_state="ice"), Step("ice", "jump", -1)])
    episode, taken = policy.episode(), []
    for _ in range(5):
        taken.append(episode.act("ice", ["push", "jump"], explore=True))
        episode.record("ice", taken[-1], next_state="ice")
    assert taken[0] == "push" and ("jump" in taken) != slips


@pytest.mark.slow
def test_under_merits_an_episode_repeats_a_helpful_action_before_it_tries_a_futile_one(policy):
    draw, rewards = random.Random(0), {f"take {thing}": 1 for thing in "abcdefgh"} | {"stare": 0, "kick": -2}
    for number, action in enumerate(draw.choices(list(rewards), k=400)):
        room = f"a room {draw.random()}"
        policy.record_steps([Step(room, action, rewards[action], episode=str(number), terminated=True)])
    assert policy.analyze().verdicts == ["merits"]
    episode = policy.episode()
    for _ in range(4):
        assert episode.act("a room", ["take a", "stare"]) == "take a"
        episode.record("a room", "take a", 0, next_state="a room")


def test_a_retry_that_has_helped_is_kept_up(policy):
    policy.record_steps([Step("busy", "retry", -1, next_state="busy")] * 5 + [Step("busy", "retry", -1)])
    policy.record_steps([Step("busy", "quit", -50)])
    episode = policy.episode()
    for _ in range(8):
        assert episode.act("busy", ["retry", "quit"]) == "retry"
        episode.record("busy", "retry", -1, next_state="busy")
