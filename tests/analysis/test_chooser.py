import gc
import random
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.decisions.gym_tasks import GymTask
from benchmarks.decisions.runbook import Runbook
from benchmarks.decisions.worlds import log_of
from graphmem import AgentMemory, Step
from graphmem.models.nearby import Geometry
from tests.support.embedders import WordEmbedder
from tests.support.runbooks import questions, rankings, runbook_log

pytestmark = pytest.mark.slow


def word(draw):
    return "".join(draw.choices("abcdefghijklmnop", k=7))


def test_situations_win_where_wordings_never_repeat_and_the_report_says_by_how_much(policy):
    policy.record_steps(runbook_log())
    assert "Learned situations were chosen. They explain" in str(policy.analyze())


def test_where_every_wording_has_a_full_record_situations_serve_only_new_ones(policy):
    policy.record_steps(log := log_of(Runbook("plain", 0, new_wordings=False), 12_000, 0))
    before = rankings(policy, [step.state for step in log[:20]])
    report = policy.analyze()
    assert report.verdicts == ["situations"] and "no record of its own" in str(report)
    assert rankings(policy, [step.state for step in log[:20]]) == before
    assert policy.best_action(f"{log[0].state} today").count > 2 * before[0][0].count


def test_an_experts_usual_actions_go_first_where_rewards_are_noise(policy):
    draw = random.Random(0)
    log = runbook_log(1500, "chatter", "expert")
    policy.record_steps(replace(step, reward=step.reward + draw.gauss(0, 4)) for step in log)
    assert policy.analyze().verdicts == ["situations", "usual_first"]
    asked = questions("chatter")
    right = [
        ranked[0].action == best for ranked, best in zip(rankings(policy, asked), asked.values(), strict=True)
    ]
    assert sum(right) > 0.7 * len(right)


def test_merits_win_where_only_the_action_matters_and_judge_an_untried_one_by_its_name(config, policy):
    draw = random.Random(0)
    rewards = {f"{verb}_{thing}": r for verb, r in (("take", 1), ("smash", -1)) for thing in "abcdefgh"}
    for number, action in enumerate(draw.choices(list(rewards), k=200)):
        policy.record_steps(
            [Step(f"a room {word(draw)}", action, rewards[action], episode=str(number), terminated=True)]
        )
    assert policy.analyze().verdicts == ["merits"]
    with AgentMemory(config, embedder := WordEmbedder()) as other:
        ranked = other.policy().rank_actions("a room", valid_actions=["smash_vase", "take_vase", "unheard"])
        assert [(a.action, a.count, a.exact) for a in ranked] == [
            ("take_vase", 0, False),
            ("smash_vase", 0, False),
        ]
        assert "take a" not in embedder.texts
    assert policy.best_action("a room").count > 0


@pytest.mark.parametrize("recurs", [False, True])
def test_precedents_win_on_a_chat_in_a_users_own_words_and_leave_known_states_to_their_records(
    config, policy, recurs
):
    draw, tools = random.Random(0), {"hello": "greet", "refund it": "refund", "where is it": "track"}
    for episode in map(str, range(150)):
        for said, tool in tools.items():
            action = tool if draw.random() < 0.7 else f"tool {draw.randrange(40)}"
            policy.record_steps([Step(f"{said}\n{'' if recurs else word(draw)}", action, episode=episode)])
        policy.episode(episode).finish(float(draw.random() < 0.5))
    report = policy.analyze()
    assert (
        (report.verdicts == ["precedents"]) == ("The `precedents` model was chosen" in str(report)) != recurs
    )
    with AgentMemory(config, WordEmbedder()) as other:
        ending = "" if recurs else "\nnew"
        assert {said: other.policy().best_action(said + ending).action for said in tools} == tools


@pytest.mark.parametrize("task", ["taxi", "cliff"])
def test_a_tabular_task_keeps_the_plain_model(policy, task):
    policy.record_steps(log_of(GymTask(task, 0), 12_000, 0))
    report = policy.analyze()
    assert (report.verdicts, report.generalizes) == ([], False) and "The exact-state model was chosen" in str(
        report
    )


@pytest.mark.parametrize("desks_lead_apart", [False, True])
def test_states_that_read_and_pay_alike_are_lumped_unless_they_lead_apart(policy, desks_lead_apart):
    draw, rooms = random.Random(0), ["kitchen with a stove", "cellar full of wine", "attic under the roof"]
    steps = []
    for episode in map(str, range(150)):
        room = draw.randrange(3)
        for _ in range(10):
            desk, action = draw.randrange(400), draw.choice("ab")
            text = f"you are in the {rooms[room]} near desk {desk}"
            steps.append(Step(text, action, 5.0 * (room == (action == "a")), episode=episode))
            room = (room + (desk if desks_lead_apart else 1)) % 3
    policy.record_steps(steps)
    assert ("situations" in policy.analyze().verdicts) != desks_lead_apart


def test_a_maze_whose_rewards_go_by_region_keeps_its_exact_routes(policy):
    for x, y in np.ndindex(14, 14):
        for action, (dx, dy) in {"north": (0, 1), "south": (0, -1), "east": (1, 0), "west": (-1, 0)}.items():
            here, there = (
                f"{'deep swamp' if a > 6 else 'paved road'} at {a}x{b}"
                for a, b in ((x, y), np.clip([x + dx, y + dy], 0, 13))
            )
            policy.record_steps([Step(here, action, -5 if x > 6 else -1, next_state=there)])
    plan = policy.plan("paved road at 0x0", goal="deep swamp at 8x9")
    assert (len(plan.steps), plan.probability, plan.exact, policy.analysis().verdicts) == (17, 1, True, [])


def test_a_log_with_no_episodes_still_gets_its_model(policy):
    policy.record_steps(replace(step, episode=None) for step in runbook_log())
    report = policy.analyze()
    assert (report.verdicts, report.agreement) == (["situations"], None)


@pytest.mark.parametrize(
    "steps", [runbook_log(300), [Step(f"case {n}", "ab"[n % 3 % 2], n % 2) for n in range(150)]]
)
def test_an_analysis_frees_its_copy_of_the_vectors_without_the_collector(policy, steps):
    policy.record_steps(steps)
    gc.collect()
    gc.disable()
    try:
        policy.analyze()
        assert not [each for each in gc.get_objects() if type(each) is Geometry]
    finally:
        gc.enable()
