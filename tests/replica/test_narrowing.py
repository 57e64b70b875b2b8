"""Questions with `avoid`, `avoid_states`, `where` and a project."""

from dataclasses import replace

import pytest

from graphmem import InvalidInputError, Question, Step
from graphmem.values import backup, solver
from tests.support.chats import CAREFUL, HASTY
from tests.support.histories import chain
from tests.support.twin_routes import allowed, world

PLACES = [f"p{n}" for n in range(6)]


def figures(policy, state, **limits):
    own = [advice for advice in policy.rank_actions(state, **limits) if advice.exact]
    names = "value", "std_error", "count", "episodes"
    return {(state, a.action, name): getattr(a, name) for a in own for name in names}


def without_dead_ways(steps, acted_in):
    """Less the actions that lead only to states which had actions, and have none left."""
    stuck = acted_in - {step.state for step in steps}
    alive = {(step.state, step.action) for step in steps if step.next_state not in stuck}
    left = [step for step in steps if (step.state, step.action) in alive]
    return left if len(left) == len(steps) else without_dead_ways(left, acted_in)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("horizon", [None, 2])
def test_barriers_give_the_advice_of_a_log_without_the_barred_steps(mem, policy, seed, horizon):
    limits, steps = {"avoid": ["b"], "avoid_states": ["p3"]}, world(seed, chance=seed > 2)
    policy.record_steps(steps)
    mem.policy("twin").record_steps(without_dead_ways(allowed(steps, **limits), set(PLACES)))
    for state in PLACES:
        twin = figures(mem.policy("twin"), state, horizon=horizon)
        assert figures(policy, state, horizon=horizon, **limits) == pytest.approx(twin, abs=1e-4)
        plan = policy.plan(state, horizon=horizon, **limits)
        walked = [*policy.successors(state, depth=9, **limits), *policy.predecessors(state, 9, **limits)]
        assert all(m.action != "b" and m.next_state != "p3" for m in [*walked, *(plan.steps if plan else ())])


@pytest.mark.parametrize("seed", range(4))
def test_where_gives_the_advice_of_a_log_with_only_those_steps_through_writes(mem, policy, seed, monkeypatch):
    monkeypatch.setattr(solver, "ROUND_COST", 1)
    monkeypatch.setattr(backup, "LOCAL_SHARE", 1000)
    steps, twin = [replace(s, id=f"{n}") for n, s in enumerate(world(seed, chance=True))], mem.policy("twin")

    def check():
        for state in PLACES:
            found = figures(policy, state, where={"season": "dry"})
            assert found == pytest.approx(figures(twin, state), abs=1e-4)

    for part in (steps[::2], steps[1::4], steps[3::4]):
        policy.record_steps(part)
        twin.record_steps(replace(s, id=f"twin {s.id}") for s in part if s.context["season"] == "dry")
        check()
    one, other, *_ = (step.id for step in steps if step.context["season"] == "dry")
    for id in (one, f"twin {one}", f"twin {other}"):
        mem.reward.delete(id)
    mem.reward.update(replace(mem.reward.retrieve(other), context={"season": "wet"}))
    check()


def test_where_matches_a_number_as_a_table_has_it_and_needs_every_item(policy):
    policy.record_steps(
        [Step("road", "drive", 1, context={"depot": "7", "icy": True}), Step("road", "fly", 9)]
    )
    assert policy.best_action("road", where={"depot": 7, "icy": True}).action == "drive"
    assert [policy.best_action("road", where=w) for w in ({"depot": 7, "icy": 1}, {"depot": 8})] == [None] * 2
    assert policy.best_action("road", where={}).action == "fly"


def test_a_road_that_is_closed_further_on_changes_the_first_step(policy):
    policy.record_steps(chain(("home", "coast", 5), ("quay", "ferry", 0)) + chain(("home", "inland", 1)))
    assert policy.plan("home").steps[0].action == "coast"
    assert [a.action for a in policy.rank_actions("home", avoid=["ferry"])] == ["inland"]
    assert policy.episode().act("home", ["coast", "inland"], avoid=["ferry"], explore=True) == "inland"
    assert policy.best_action(Question("home", avoid=["inland"]), avoid_states=["quay"]) is None
    assert "is to be avoided" in policy.explain("home", avoid=["ferry", "inland"])


def test_an_action_that_is_closed_here_is_not_borrowed_from_a_like_state(policy):
    policy.record_steps([Step("at the north gate", "enter", 1, next_state="swamp"), Step("swamp", "wade")])
    policy.record_steps([Step("at the south gate", "enter", 1), Step("at the south gate", "knock", 1)])
    assert policy.rank_actions("at the north gate", avoid_states=["swamp"]) == []
    assert "enter" not in [
        a.action for a in policy.rank_actions("now at the north gate", avoid_states=["swamp"])
    ]


def test_a_plan_borrows_no_later_step_from_an_avoided_state(policy):
    policy.record_steps(chain(("start", "go", 0), ("by the north gate", "knock", -1)))
    policy.record_steps([Step("by the south gate", "enter", 5)])
    assert policy.plan("start").steps[1].state == "by the south gate"
    assert policy.plan("start", avoid_states=["by the south gate"]).steps[1].action == "knock"


def test_too_many_states_in_new_words_are_refused_and_recorded_ones_are_not(policy):
    policy.record_steps(Step(f"p{n}", "stop") for n in range(99))
    assert policy.best_action("p0", avoid_states=[f"p{n}" for n in range(99)])
    with pytest.raises(InvalidInputError, match="501 texts that were never recorded"):
        policy.best_action("p0", avoid_states=[f"p{n}" for n in range(600)])


def test_the_askers_project_outweighs_the_others_which_still_fill_its_gaps(policy):
    for project, runs, rewards in (
        ("ours", 2, {"pip": 0, "uv": 0.6}),
        ("theirs", 20, {"pip": 1, "make": 0.1}),
    ):
        steps = [Step("install", action, r, context={"project": project}) for action, r in rewards.items()]
        policy.record_steps(steps * runs)
    assert policy.best_action("install").action == "pip"
    assert policy.best_action("install", context={"project": "new"}).action == "pip"
    ranked = [advice.action for advice in policy.rank_actions("install", context={"project": "ours"})]
    assert ranked[0] == "uv" and "make" in ranked


def test_a_chats_question_takes_them_too(policy):
    for number in range(12):
        chat, desk = (CAREFUL, "north") if number % 2 else (HASTY, "south")
        policy.record_chat(chat, episode=f"{number}", reward=number % 2, context={"desk": desk})
    best = policy.best_action(messages=CAREFUL[:1])
    assert (best.action, best.downside <= best.value) == ("find_order", True)
    for limit in ({"avoid": ["find_order"]}, {"where": {"desk": "south"}}):
        ranked = [advice.action for advice in policy.rank_actions(messages=CAREFUL[:1], **limit)]
        assert ranked and "find_order" not in ranked
