import random

import pytest

from benchmarks.report.logs import CONFOUNDED, PLANTED, aimless_steps, planted_runs, steps_of
from graphmem import Step
from tests.support.chats import CAREFUL, HASTY, call, record_all, reply, result, user


def test_a_planted_habit_is_the_only_one_and_leads_to_its_episodes(policy):
    runs = planted_runs(0, tasks=12, tries=20, cost=0.4)
    policy.record_steps(steps_of(runs))
    report = policy.report()
    (habit,) = report.habits
    had = {f"run-{n}" for n, run in enumerate(runs) if PLANTED in str(run.messages)}
    assert (habit.action, habit.episodes, habit.cost) == (PLANTED, len(had), pytest.approx(0.4, abs=0.12))
    assert {each.id for each in policy.find_episodes(having=habit.key, limit=1000).episodes} == had
    assert all(id in had and policy.transcript(id, judged=False).episode.rating == 0 for id in habit.examples)
    assert "associations, not causes" in str(report)
    # Its runs do fail far more often, which is the trap.
    trapped = [run.reward for run in runs if CONFOUNDED in str(run.messages)]
    assert sum(trapped) / len(trapped) < report.mean_reward - 0.1


@pytest.mark.parametrize(("good", "bad"), [(1, 0), (5, 1), (-1e90, -3e90)])
def test_a_habit_has_its_cost_on_any_scale_and_what_successful_runs_did(policy, good, bad):
    policy.configure(examples="full")
    record_all(policy, [(CAREFUL, good), (HASTY, bad)] * 12)
    (habit,) = policy.report().habits
    assert (habit.description, habit.episodes) == ("Calling `send_voucher`", 12)
    assert habit.cost == pytest.approx(good - bad)
    assert habit.instead == "Successful runs instead called `find_order`."
    assert '→ Call: send_voucher {"amount": 5}' in habit.excerpts[0]


def test_a_step_that_is_left_out_is_named_by_what_came_in_its_place(policy):
    unchecked = [CAREFUL[0], *CAREFUL[3:]]
    record_all(policy, [(CAREFUL, 1), (unchecked, 0)] * 12)
    (habit,) = policy.report().habits
    assert (habit.description, habit.action) == ("Calling `refund` first", "refund")
    assert policy.find_episodes(having=habit.key, verdict="failed").total == habit.episodes == 12


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        ("cd app && rm -rf build", "rm"),
        ("git push --force", "git push --force"),
        ("make; sudo reboot", "reboot"),
    ],
)
def test_a_shells_habit_names_the_command(policy, bad, named):
    def run(*commands):
        return [user("Ship it"), *(m for each in commands for m in (call("bash", command=each), result()))]

    record_all(policy, [(run("make", "git push"), 1), (run("make", bad, "git push"), 0)] * 12)
    assert [(habit.action, habit.description) for habit in policy.report().habits] == [
        (named, f"Running `{named}`")
    ]


def by_difficulty(request_of):
    """Only hard jobs are escalated, and only they fail."""
    draw = random.Random(0)
    return [
        (
            [user(request_of(job)), call("escalate" if job % 2 else "close"), result(), reply()],
            float(draw.random() < (0.2 if job % 2 else 0.9)),
        )
        for job in range(6)
        for _ in range(12)
    ]


def test_tasks_that_differ_only_in_a_number_are_kept_apart(policy):
    record_all(policy, by_difficulty(lambda job: f"Please run job {job}"))
    report = policy.report()
    assert report.habits == [] and "No habit" in report.habits_summary


def test_where_no_request_recurs_it_says_so_and_takes_the_analysis_group_by(policy):
    draw = random.Random(0)
    for number in range(30):
        request = user(" ".join("".join(draw.choices("abcdefgh", k=7)) for _ in range(5)))
        chat = [request, *(HASTY if number % 2 else CAREFUL)[1:]]
        policy.record_chat(chat, episode=str(number), reward=1 - number % 2, context={"task": number // 6})
    report = policy.report()
    assert report.habits == [] and "--group-by" in report.habits_summary
    policy.analyze(group_by="task")
    assert [habit.action for habit in policy.report().habits] == ["send_voucher"]


def test_a_planners_habit_is_the_quick_gain_that_costs_more_later(policy):
    policy.configure(discount=0.5)
    for n in range(6):
        policy.record_steps(
            [
                Step("leak", "restart", 1, episode=f"quick-{n}"),
                Step("crash", "apologise", -10, episode=f"quick-{n}", terminated=True),
                Step("leak", "debug", -1, episode=f"slow-{n}"),
                Step("found", "patch", 6, episode=f"slow-{n}", terminated=True),
            ]
        )
    (habit,) = policy.report().habits
    assert (habit.action, habit.episodes, habit.cost) == ("restart", 6, pytest.approx(2 - -4))
    assert "“debug”" in habit.instead and "“leak”" in habit.description
    assert {e.id for e in policy.find_episodes(having=habit.key).episodes} == {f"quick-{n}" for n in range(6)}


def test_a_planners_luck_further_down_is_no_habit(mem):
    for seed in range(5):
        mem.policy(str(seed)).record_steps(aimless_steps(seed, 60))
        assert mem.policy(str(seed)).report().habits == []


def test_a_call_that_did_not_run_is_no_habit(policy):
    denied = [*CAREFUL[:-1], call("send_voucher"), result("[call stopped] Not now"), CAREFUL[-1]]
    record_all(policy, [(CAREFUL, 1), (denied, 0)] * 12)
    assert "send_voucher" not in str(policy.report().habits)
