import random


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


def test_exploring_finds_the_better_gamble_in_nine_runs_of_ten(mem):
    assert sum(settles_on_the_gamble(mem.policy(f"run {run}"), run) for run in range(100)) >= 90
