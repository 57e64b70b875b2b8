import json
import random
from dataclasses import asdict, replace

import pytest

from graphmem import AgentMemory, ConflictError, InvalidInputError, NotFoundError, Step
from graphmem.analysis import runner
from graphmem.records.identity import state_id
from tests.support.embedders import WordEmbedder
from tests.support.internals import core_of
from tests.support.runbooks import runbook_log


def lottery(tasks, runs=1, seed=0):
    """Each task's text is its own, and what it earns is a coin's throw that all of its runs share."""
    draw = random.Random(seed)
    luck = [draw.random() < 0.5 for _ in range(tasks)]
    return [
        Step(
            f"job task{task} of customer{task}",
            draw.choice("ab"),
            float(luck[task]),
            terminated=True,
            episode=f"{task} {run}",
            context={"task": task},
        )
        for task in range(tasks)
        for run in range(runs)
    ]


def test_on_the_runbook_values_show_a_signal_and_the_report_is_stored(config, policy):
    assert policy.analysis() is None
    policy.record_steps(runbook_log(1500, habit="hasty"))
    report = policy.analyze()
    assert report.signal and report.findings[0].startswith("Values show a signal")
    assert (report.verdicts, report.generalizes) == (["situations"], True)
    assert (report.steps, report.actions, report.repeated_states, report.repeated_actions) == (1500, 9, 0, 1)
    assert report.separation.graphmem.low > 0.5
    assert report.agreement.nearest_state.low > report.agreement.commonest_action.high
    assert "only a proxy" in str(report)
    with AgentMemory(config, WordEmbedder()) as other:
        assert other.policy().analysis() == report
    assert json.loads(json.dumps(asdict(report), default=str))["held_out_episodes"] > 200


@pytest.mark.parametrize("whole_returns", [True, False])
def test_with_rewards_shuffled_across_episodes_the_report_says_first_that_there_is_no_signal(
    policy, whole_returns
):
    log, draw = runbook_log(1000, habit="hasty"), random.Random(0)
    rewards = draw.sample([step.reward for step in log], len(log))
    if whole_returns:
        returns = [
            sum(s.reward for s in log if s.episode == e) for e in dict.fromkeys(s.episode for s in log)
        ]
        draw.shuffle(returns)
        rewards = [returns.pop() if step.terminated or step.truncated else 0 for step in log]
    policy.record_steps(replace(step, reward=reward) for step, reward in zip(log, rewards, strict=True))
    report = policy.analyze()
    assert report.signal is False and report.findings[0].startswith("Values show no signal")


def test_a_held_out_episode_takes_no_part_in_the_values_scored_on_it(policy):
    """If it did, each would be rated by its own reward, and separation would be perfect."""
    policy.record_steps(lottery(200))
    separation = policy.analyze().separation
    for estimate in (separation.graphmem, separation.nearest_state):
        assert estimate.low < 0.55 and estimate.high < 0.75


def test_group_by_keeps_a_tasks_runs_on_one_side(policy):
    policy.record_steps(lottery(60, runs=4))
    assert policy.analyze().separation.graphmem.value > 0.9
    grouped = policy.analyze(group_by="task")
    assert (grouped.signal, grouped.group_by) == (False, "task")
    with pytest.raises(InvalidInputError, match="No step has 'tusk'"):
        policy.analyze(group_by="tusk")
    assert policy.analysis() == grouped


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([], "no steps"),
        ([replace(step, episode=None) for step in lottery(120)], "no episodes"),
        ([replace(step, action="a") for step in lottery(120)], "only one action"),
        ([replace(step, reward=1) for step in lottery(120)], "too few of the held-out episodes differ"),
        (lottery(3), "at least 10 episodes"),
        (
            [Step(None, "ab"[n % 2], n % 3, state_key=str(n), next_state_key="x") for n in range(120)],
            "no episodes",
        ),
        ([Step("same", f"a{n}", 0, episode=str(n)) for n in range(120)], "too few"),
    ],
)
def test_the_report_says_what_cannot_be_measured(policy, steps, words):
    policy.record_steps(steps)
    report = policy.analyze()
    assert words in str(report) and "be measured" in str(report)
    assert report.agreement is None or report.separation is None
    if steps:
        assert policy.best_action(steps[0].state, state_key=steps[0].state_key) is not None


def test_analysing_nothing_creates_no_policy(mem):
    mem.policy("typo").analyze()
    assert mem.policies() == []


def test_actions_that_never_repeat_point_to_lessons(policy):
    policy.record_steps(replace(step, action=f"reply {step.episode}") for step in lottery(20))
    assert "--as experience" in str(policy.analyze())


def test_lessons_are_not_analysed(mem):
    mem.experience.write("an intent", "a lesson")
    assert not runner.is_due(core_of(mem), "experience")
    with pytest.raises(ConflictError):
        mem.policy("experience").analyze()


def test_an_analysis_is_outdated_by_a_quarter_more_or_fewer_steps_or_other_settings(mem, policy):
    def is_due():
        due = runner.is_due(core_of(mem), policy.name)
        assert due == policy.analysis().outdated == ("again" in policy.analysis().findings[-1])
        return due

    steps = lottery(20)
    policy.record_steps(steps[:16])
    assert runner.is_due(core_of(mem), policy.name)
    policy.analyze()
    policy.record_steps(steps[16:19])
    assert not is_due()
    policy.record_steps(steps[19:])
    assert is_due()
    policy.analyze()
    for step in steps[:5]:
        assert not is_due()
        policy.episode(step.episode).delete()
    assert is_due()
    policy.analyze()
    policy.configure(discount=0.5)
    assert is_due()


def during_storing(action):
    return lambda stage, share: action() if (stage, share) == ("Storing", 0) else None


def test_an_interrupted_analysis_leaves_the_previous_one(mem, policy):
    def interrupt():
        raise KeyboardInterrupt

    policy.record_steps(lottery(20)[:19])
    first = policy.analyze()
    policy.record_steps(lottery(20)[19:])
    with pytest.raises(KeyboardInterrupt):
        runner.analyze(core_of(mem), policy.name, progress=during_storing(interrupt))
    assert policy.analysis() == first


def test_what_is_erased_during_an_analysis_is_not_put_back(mem, policy):
    draw, store = random.Random(0), core_of(mem).store
    policy.record_steps(
        Step(f"{place} gate {n}", action, float(place == action), next_state=f"end {n}", episode=str(n))
        for n in range(120)
        for place, action in [draw.choices(["at the north", "by the south"], k=2)]
    )
    erased, kept = (policy.episode(id).steps()[0].state for id in "01")
    runner.analyze(core_of(mem), policy.name, progress=during_storing(policy.episode("0").delete))
    dead_ends = store.vectors(policy.name, "dead_end")[0]
    assert len(dead_ends) == 119 and state_id(policy.name, "end 0", None) not in dead_ends
    stored = store.analysis(policy.name)
    kept, erased = (
        state_id(policy.name, text, None).to_bytes(8, "little", signed=True) for text in (kept, erased)
    )
    assert kept in stored and erased not in stored and b"gate" not in stored


def test_a_policy_deleted_during_its_analysis_stays_deleted(mem, policy):
    policy.record_steps(lottery(20))
    with pytest.raises(NotFoundError):
        runner.analyze(core_of(mem), policy.name, progress=during_storing(policy.delete))
    assert mem.policies() == []


def test_a_second_analysis_embeds_only_what_was_added(config):
    steps = [replace(step, terminated=False, next_state=f"after {step.episode}") for step in lottery(121)]
    with AgentMemory(config, embedder := WordEmbedder()) as mem:
        mem.policy().record_steps(steps[:-1])
        mem.policy().analyze()
        mem.policy().record_steps(steps[-1:])
        embedder.texts.clear()
        second = mem.policy().analyze()
        assert second.steps == 121 and mem.policy().analyze().created_at == second.created_at
    assert embedder.texts == [steps[-1].next_state]
