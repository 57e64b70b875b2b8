import random
from itertools import pairwise, permutations

import networkx as nx
import pytest

from graphmem import InvalidInputError, Step
from graphmem.values import chains
from tests.support.histories import chain
from tests.support.runbooks import runbook_log
from tests.support.twin_routes import allowed, best_arrival, world

PLACES = [f"p{n}" for n in range(6)]


def actions(plan):
    return [move.action for move in plan.steps]


def graph_of(steps):
    graph = nx.MultiDiGraph((s.state, s.next_state, {"cost": -s.reward}) for s in steps if s.next_state)
    graph.add_nodes_from(PLACES)
    return graph


def assert_is_a_path(plan, start, goal):
    assert (plan.steps[0].state, plan.steps[-1].next_state, plan.stop_reason) == (start, goal, "goal")
    assert all(one.next_state == other.state for one, other in pairwise(plan.steps))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("limits", [{}, {"avoid": ["a"], "avoid_states": ["p2"]}])
def test_a_route_costs_what_dijkstras_does_and_keeps_off_what_is_avoided(policy, seed, limits):
    policy.record_steps(steps := world(seed))
    graph = graph_of(allowed(steps, **limits))
    for start, goal in permutations(PLACES, 2):
        plan = policy.plan(start, goal=goal, **limits)
        assert (plan is not None) == nx.has_path(graph, start, goal)
        if plan:
            assert_is_a_path(plan, start, goal)
            assert -sum(m.mean_reward for m in plan.steps) == nx.dijkstra_path_length(
                graph, start, goal, "cost"
            )
            assert (
                plan.value
                == plan.downside
                == pytest.approx(sum(m.mean_reward * 0.95**n for n, m in enumerate(plan.steps)))
            )
            assert (plan.probability, plan.exact) == (1, True)
            assert not limits or all(m.action != "a" and m.next_state != "p2" for m in plan.steps)


@pytest.mark.parametrize("seed", range(6))
def test_a_route_takes_the_rewards_on_its_way(policy, seed):
    policy.record_steps(steps := world(seed, rewards=(-2, 0, 1, 4), forward=True))
    graph = graph_of(steps)
    for start, goal in permutations(PLACES, 2):
        paths = nx.all_simple_edge_paths(graph, start, goal)
        most = max((-sum(graph.edges[edge]["cost"] for edge in path) for path in paths), default=None)
        plan = policy.plan(start, goal=goal)
        assert (plan and sum(move.mean_reward for move in plan.steps)) == most


@pytest.mark.parametrize("seed", range(8))
def test_the_chance_of_arriving_is_the_best_of_all_ways_of_choosing(policy, seed, monkeypatch):
    monkeypatch.setattr(chains, "_DENSE_UP_TO", [0, 200][seed % 2])
    policy.record_steps(steps := world(seed, chance=True, rewards=[(-1, -3), (-1, 0, 2)][seed // 4]))
    for start, goal in random.Random(seed).sample(list(permutations(PLACES, 2)), 8):
        plan, best = policy.plan(start, goal=goal), best_arrival(steps, start, goal)
        assert (plan.probability if plan else 0) == pytest.approx(best, abs=1e-6)
        if plan:
            assert_is_a_path(plan, start, goal)
            assert plan.downside <= plan.value


def test_of_two_ways_that_arrive_in_the_end_the_one_that_costs_less_on_average_wins(policy):
    policy.record_steps([Step("quay", "ferry", -1, next_state=to) for to in ("quay", "quay", "quay", "isle")])
    policy.record_steps([Step("quay", "bridge", -3, next_state="isle"), Step("isle", "rest")])
    assert actions(policy.plan("quay", goal="isle")) == ["bridge"]
    detour = policy.plan("quay", goal="isle", valid_actions=["ferry"])
    assert (actions(detour)[0], detour.probability) == ("ferry", 1)


def test_a_route_joins_episodes_and_does_not_dawdle_in_a_loop_that_pays(policy):
    policy.record_steps(chain(("depot", "north", 0), ("junction", "home", 0)))
    policy.record_steps(chain(("farm", "west", 0), ("junction", "east", 0), ("harbour", "unload", 0)))
    policy.record_steps([Step("junction", "busk", 5, next_state="junction")] * 3)
    assert actions(policy.plan("depot", goal="harbour")) == ["north", "east"]
    cut = policy.plan("depot", goal="harbour", max_steps=1)
    assert (actions(cut), cut.stop_reason, cut.probability) == (["north"], "limit", 1)
    there = policy.plan("harbour", goal="harbour")
    assert (there.steps, there.stop_reason, there.probability) == ([], "goal", 1)


@pytest.fixture
def parcels(policy):
    for number in range(4):
        ending = f"ticket {number}000: parcel " + ("lost at sea" if number == 3 else "delivered to the door")
        policy.record_steps([Step("at the depot", "ship", -1, next_state=ending, terminated=True)])
    policy.record_steps(
        [Step("at the depot", "store", -1, next_state="on the shelf", next_state_key="shelf")]
    )
    return policy


def test_a_goal_may_be_where_episodes_ended_in_any_wording_or_a_key(parcels):
    plan = parcels.plan("at the depot", goal="the parcel is delivered to the door")
    assert (actions(plan), plan.probability, plan.exact) == (["ship"], 0.75, False)
    assert parcels.plan("at the depot", goal="ticket 0000: parcel delivered to the door").probability == 0.25
    assert actions(parcels.plan("at the depot", goal="shelf")) == ["store"]
    assert parcels.plan("now at the depot", goal="shelf").probability < 1
    assert actions(parcels.plan("at the depot", avoid_states=["parcel lost at sea"])) == ["store"]


def test_nothing_follows_the_state_where_an_episode_ended(policy):
    policy.record_steps(
        [Step("one", "end", next_state="two", terminated=True), Step("two", "on", next_state="six")]
    )
    assert policy.plan("one", goal="two") and policy.plan("one", goal="six") is None


def test_a_numbered_place_is_not_taken_for_another(policy):
    policy.record_steps(
        Step(f"you are in room {n}", "on", next_state=f"you are in room {n + 1}") for n in range(5)
    )
    assert len(policy.plan("you are in room 0", goal="in room 3").steps) == 3
    assert policy.plan("you are in room 0", goal="you are in room 99") is None
    assert policy.plan("you are in room 0", goal="in room 3", avoid_states=["you are in room 99"])


@pytest.mark.parametrize(
    ("state", "arguments", "reason"),
    [
        ("zebra", {}, "Nothing like this situation"),
        ("at the depot", {"goal": "zebra"}, "No state like the goal"),
        ("at the depot", {"goal": "parcel not delivered to the door"}, None),
        ("on the shelf", {"goal": "at the depot", "state_key": "shelf"}, "no way from this situation"),
        (
            "at the depot",
            {"goal": "shelf", "avoid": ["store"], "where": {}},
            "an action that is to be avoided",
        ),
        ("at the depot", {"goal": "shelf", "avoid_states": ["shelf"]}, "a state that is to be avoided"),
        ("at the depot", {"where": {"day": "never"}}, "`where` items"),
        ("at the depot", {"avoid": ["ship", "store"], "where": {"day": 1}}, "Together, avoid and where"),
    ],
)
def test_where_there_is_no_plan_the_reason_is_given(parcels, state, arguments, reason):
    plan, why = parcels.plan(state, **arguments), parcels.why_no_plan(state, **arguments)
    assert (
        (plan is None and reason in why)
        if reason
        else not (plan and "delivered" in plan.steps[-1].next_state)
    )
    assert parcels.why_no_plan("at the depot", goal="shelf") is None


@pytest.mark.parametrize(
    ("field", "value"),
    [("goal", ""), ("goal", 7), ("avoid", "ship"), ("avoid_states", [""]), ("where", ["x"])],
)
def test_a_bad_goal_or_limit_is_named(policy, field, value):
    with pytest.raises(InvalidInputError, match=field) as raised:
        policy.plan("at the depot", **{field: value})
    assert raised.value.field == field


@pytest.mark.slow
def test_under_situations_routes_causes_and_barriers_take_any_wording(policy):
    policy.record_steps(log := runbook_log(2000))

    def wording(part):
        return "Ticket INC-1: " + next(s.state for s in log if part in s.state).split(": ", 1)[1]

    start = wording("latency") if any("latency" in s.state for s in log) else wording("sluggish")
    healthy = "Ticket INC-2: " + next(s.state for s in log if s.reward == 10).split(": ", 1)[1]
    plan = policy.plan(start, goal=healthy)
    assert (actions(plan)[0], plan.stop_reason, plan.exact) == ("inspect the logs", "goal", False)
    assert len(plan.steps) == 2 and plan.probability > 0.8
    assert actions(policy.plan(start, goal=healthy, avoid=["inspect the logs"]))[0] == "restart the service"
    assert policy.plan(start, goal=healthy, avoid=["inspect the logs", "restart the service"]) is None
    cure = plan.steps[1].state
    assert "inspect the logs" not in [a.action for a in policy.rank_actions(start, avoid_states=[cure])]
    causes = policy.predecessors(healthy)
    assert sum(m.probability for m in causes) == pytest.approx(1) and sum(m.count for m in causes) > 50
