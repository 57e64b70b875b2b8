from collections import Counter

import networkx as nx
import pytest

from graphmem import Step, connect
from tests.support.histories import chain, random_steps
from tests.support.twin_routes import world


def route(moves):
    return [(move.state, move.action, move.next_state) for move in moves]


def test_a_plan_joins_episodes_where_they_meet(policy):
    policy.record_steps([Step("A", "walk", episode="1"), Step("B", "jump", -1, episode="1", terminated=True)])
    policy.record_steps([Step("B", "climb", 1, episode="2", terminated=True)])
    plan = policy.plan("A")
    assert route(plan.steps) == [("A", "walk", "B"), ("B", "climb", None)]
    assert (plan.value, plan.probability, plan.support) == (pytest.approx(0.95), 1, 1)
    assert (plan.exact, plan.stop_reason) == (True, "end")


def test_a_plan_says_why_it_stops(policy):
    policy.record_steps(
        [
            Step("one", "go", 1, next_state="two"),
            Step("two", "go", 1, next_state="one"),
            Step("edge", "go", 1, next_state="beyond"),
            Step("cut", "go", 1, truncated=True),
        ]
    )
    assert [policy.plan(state).stop_reason for state in ("one", "edge", "cut")] == ["loop", *["dead_end"] * 2]
    assert policy.plan("one", max_steps=1).stop_reason == "limit"
    assert policy.plan("cut").steps[0].unfinished
    assert policy.plan("something else altogether") is None


def test_a_plan_for_new_words_goes_on_from_the_nearest_voter(policy):
    policy.record_steps(chain(("the disk is full", "find logs", 0), ("logs found", "rotate", 1)))
    plan = policy.plan("the disk is nearly full")
    assert route(plan.steps)[0] == ("the disk is full", "find logs", "logs found")
    assert (len(plan.steps), plan.exact) == (2, False)


@pytest.mark.parametrize("horizon", [None, 2])
def test_a_plan_starts_with_the_best_action(policy, horizon):
    policy.record_steps(random_steps(2, count=30))
    for text in [f"room {number}" for number in range(13)]:
        best = policy.best_action(text, horizon=horizon)
        plan = policy.plan(text, horizon=horizon)
        assert (plan.steps[0].action, plan.value) == (best.action, best.value)


def test_successors_come_breadth_first_and_end_on_cycles(policy):
    policy.record_steps([Step("a", "go", 1, next_state=next) for next in "bbbc"])
    policy.record_steps(
        [Step("a", "quit", -1), Step("b", "back", next_state="a"), Step("c", "on", next_state="b")]
    )
    moves = policy.successors("a", depth=99)
    assert [(m.state, m.next_state, m.probability, m.count, m.depth) for m in moves] == [
        ("a", "b", 0.75, 3, 1),
        ("a", "c", 0.25, 1, 1),
        ("a", None, 1, 1, 1),
        ("b", "a", 1, 1, 2),
        ("c", "b", 1, 1, 2),
    ]
    assert policy.successors("a") == moves[:3]
    assert policy.successors("a", action="quit", depth=3) == [moves[2]]


def test_successors_of_a_dead_end_are_not_borrowed(policy):
    policy.record_steps([Step("the disk is full", "wait", next_state="the disk is still full")])
    assert policy.successors("the disk is still full") == []
    assert route(policy.successors("the disk is very full")) == route(policy.successors("the disk is full"))


def test_a_planner_can_walk_by_keys(policy):
    policy.record_steps(
        Step(f"{key} at 10:0{run}", "go", 1, state_key=key, episode=f"{run}", terminated=key == "z")
        for run in range(2)
        for key in "xyz"
    )
    key, seen = "x", []
    while key:
        (move,) = policy.successors(state_key=key)
        seen.append((move.state, move.count))
        key = move.next_state_key
    assert seen == [("x at 10:00", 2), ("y at 10:00", 2), ("z at 10:00", 2)]


def test_the_state_graph_has_values_and_probabilities(policy):
    policy.record_steps([Step("a", "go", next_state_key="a"), Step("then", "win", 1, state_key="a")])
    graph = policy.to_networkx()
    assert graph.nodes["a"] == {"text": "a", "value": pytest.approx(0.95), "best_action": "go"}
    assert list(graph.edges(data="probability")) == [("a", ("key", "a"), 1), (("key", "a"), ("end",), 1)]


@pytest.mark.parametrize("copies", [1, 5, 500])
def test_a_borrowed_step_is_never_certain_and_an_unseen_outcome_is_no_support(policy, copies):
    policy.record_steps(
        [Step("the disk is full", "clean", 1), Step("cut off", "go", truncated=True)] * copies
    )
    assert policy.plan("the disk is full").probability == 1
    plan = policy.plan("full is the disk")
    assert 0.5 < plan.probability == plan.steps[0].probability < 1
    assert policy.plan("cut off").support == 0


@pytest.mark.parametrize("seed", range(6))
def test_predecessors_are_the_steps_into_each_state_level_by_level_with_their_shares(policy, seed):
    policy.record_steps(steps := world(seed, chance=True))
    backward = nx.DiGraph((s.next_state, s.state) for s in steps if s.next_state)
    counts, arrivals = (
        Counter((s.state, s.action, s.next_state) for s in steps),
        Counter(s.next_state for s in steps),
    )
    backup = policy.value_backup()
    for state in backward:
        away = nx.single_source_shortest_path_length(backward, state, 1)
        twin = {
            way: (n, n / arrivals[way[2]], away[way[2]] + 1) for way, n in counts.items() if way[2] in away
        }
        moves = policy.predecessors(state, 2)
        assert (
            dict(zip(route(moves), [(m.count, m.probability, m.depth) for m in moves], strict=True)) == twin
        )
        assert [m.depth for m in moves] == sorted(m.depth for m in moves) and len(moves) == len(twin)
        assert [m.value for m in moves] == [backup.q(m.state, m.action) for m in moves]
        assert backup.predecessors([backup.state(state)]) == [policy.predecessors(state)]


def test_the_causes_of_an_ending_are_found_in_any_wording_and_the_commonest_comes_first(policy):
    for action, times in (("skid", 3), ("doze", 1)):
        policy.record_steps([Step("road", action, next_state="the car has crashed", terminated=True)] * times)
    moves = policy.predecessors("so the car has crashed")
    assert [(m.action, m.probability, m.next_state) for m in moves] == [
        ("skid", 0.75, "the car has crashed"),
        ("doze", 0.25, "the car has crashed"),
    ]
    assert policy.predecessors("road") == policy.predecessors("zebra") == []


@pytest.mark.parametrize("call", ["rank_actions", "successors", "predecessors"])
@pytest.mark.parametrize("is_remote", [False, True])
def test_a_list_that_a_limit_has_cut_says_so(mem, serve, call, is_remote):
    mem.policy().record_steps(Step("s", action, next_state="s") for action in "abc")
    ask = getattr((connect(serve(mem)) if is_remote else mem).policy(), call)
    found = [ask("s", limit=limit) for limit in (0, 2, 3, None)]
    assert [(len(each), each.truncated) for each in found] == [(0, True), (2, True), (3, False), (3, False)]
