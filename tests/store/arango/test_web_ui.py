import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

from graphmem import NotFoundError, Step
from graphmem import PublishReport as Published
from graphmem.store.arango.saved_queries import SAVED_QUERIES
from tests.support.chats import CAREFUL, HASTY, call, record_all, result, user
from tests.support.internals import publish_values
from tests.support.runbooks import runbook_log

SCHEMA = Path(__file__).parents[3] / "schema"


@pytest.fixture
def robot(mem):
    policy = mem.policy()
    policy.configure(discount=0.5)
    policy.record_steps(
        [
            Step("battery low", "dock", 0, episode="1", id="first"),
            Step("docked", "plug in", 0, episode="1"),
            Step("docked and plugged in", "charge", 8, episode="1", terminated=True),
            Step("battery low", "drive on", -3, terminated=True),
            Step("battery low", "wait", -1, next_state="asleep"),
            Step("docked", "leave", 0, terminated=True),
        ]
    )
    mem.policy("other").record_steps([Step("battery low", "explode", 100)])
    publish_values(mem, "other")
    assert publish_values(mem, "default") == Published(states=4, moves=6)
    return policy


@pytest.fixture
def saved(robot, db):
    def run(name, **parameters):
        (query,) = (query for query in SAVED_QUERIES if query["name"] == f"graphmem: {name}")
        return list(db.aql.execute(query["value"], bind_vars=query["parameter"] | parameters))

    return run


def published(db, collection, policy="default"):
    return [document for document in db.collection(collection) if document["policy"] == policy]


def test_the_published_graph_has_values_best_actions_and_moves(robot, db):
    states = {state["label"]: state for state in published(db, "state_nodes")}
    assert {label: (s.get("value"), s.get("best_action"), s["color"]) for label, s in states.items()} == {
        "battery low (2)": (pytest.approx(2), "dock", "gain"),
        "docked (4)": (pytest.approx(4), "plug in", "gain"),
        "docked and plugged in (8)": (8, "charge", "gain"),
        "asleep": (None, None, "dead end"),
        "(end)": (None, None, "end"),
    }
    (dock,) = (move for move in published(db, "state_moves") if move["action"] == "dock")
    assert (dock["_from"], dock["_to"]) == (states["battery low (2)"]["_id"], states["docked (4)"]["_id"])
    assert (dock["probability"], dock["q"], dock["label"]) == (1, pytest.approx(2), "dock (Q 2)")


def test_publishing_again_replaces_only_that_policy(robot, mem, db):
    robot.record_steps([Step("battery low", "dock", 0, episode="2"), Step("lost", "look", 0, episode="2")])
    assert publish_values(mem, "default") == Published(states=5, moves=8)
    moves = published(db, "state_moves")
    assert (len(moves), len(published(db, "state_nodes")), len(published(db, "state_moves", "other"))) == (
        8,
        7,
        1,
    )
    assert [move["probability"] for move in moves if move["action"] == "dock"] == [0.5, 0.5]


@pytest.mark.slow
def test_situations_are_a_small_connected_graph_where_states_are_many_chains(mem, policy, db):
    policy.record_steps(runbook_log())
    policy.analyze()
    report, situations = policy.publish(), policy.situations()
    assert report.situations == len(situations) < report.states / 10
    vertices = {vertex.get("state"): vertex for vertex in published(db, "situation_nodes")}
    for situation in situations:
        shown = [
            vertices[situation.text][name] for name in ("value", "best_action", "wording_count", "wordings")
        ]
        assert shown == [
            situation.value,
            situation.best_action,
            len(situation.wordings),
            situation.wordings[:20],
        ]
    start = next(vertex for vertex in vertices.values() if vertex.get("best_action") == "inspect the logs")
    query = """WITH situation_nodes FOR v, e, p IN 1..3 OUTBOUND @start GRAPH 'situation_graph'
        FILTER v.stop == 'end' RETURN p.edges[*].best"""
    assert any(all(path) for path in db.aql.execute(query, bind_vars={"start": start["_id"]}))
    policy.delete()
    assert published(db, "situation_nodes") == published(db, "situation_moves") == []


def test_an_unknown_policy_cannot_be_published(mem):
    with pytest.raises(NotFoundError, match="typo"):
        publish_values(mem, "typo")


def test_vertices_have_short_labels_colours_and_no_embedding(mem, db):
    mem.record_reward("a long\nstate " * 100, "an action " * 100, -1)
    publish_values(mem, "default")
    for vertex in [*db.collection("reward_nodes"), *db.collection("state_nodes")]:
        assert len(vertex["label"]) < 70 and "\n" not in vertex["label"]
        assert vertex["color"] in ("loss", "end")
        assert not any(isinstance(value, list) for value in vertex.values())


def test_the_reward_graph_can_be_traversed_by_name(robot, db):
    query = (
        "FOR v, e IN 1..5 OUTBOUND 'reward_nodes/first' GRAPH 'reward_graph' RETURN [e.relation, e.action]"
    )
    assert list(db.aql.execute(query)) == [["state_transition", "dock"], ["state_transition", "plug in"]]


def test_every_saved_query_runs_as_imported(saved):
    answers = {query["name"]: saved(query["name"].removeprefix("graphmem: ")) for query in SAVED_QUERIES}
    empty = [name for name, rows in answers.items() if not rows]
    assert empty == [
        f"graphmem: {name}" for name in ("the costliest habits", "a chat's transcript", "an episode")
    ]


def test_saved_map_habits_and_the_episode_behind_one(saved, mem, db):
    shop = mem.policy("shop")
    record_all(shop, [(CAREFUL, 1), (HASTY, 0)] * 12)
    published_as = shop.publish()
    (start,) = saved("the map's start", policy="shop")
    assert start == {"start_node": published_as.map_start, "depth": published_as.map_depth}
    drawn = {
        frozenset(end["_key"] for end in row["vertices"]): row["edges"][0]["color"]
        for row in saved("the map", policy="shop")
    }
    assert len(drawn) == len(shop.map().edges)
    assert (drawn[frozenset(["start", "send_voucher"])], drawn[frozenset(["find_order", "refund"])]) == (
        "failed",
        "succeeded",
    )
    (habit,) = saved("the costliest habits", policy="shop")
    steps = saved("an episode", policy="shop", episode=habit["examples"][0])
    assert (steps[0]["action"], steps[0]["arguments"]) == (habit["action"], {"amount": 5})
    shop.episode("chat-0").delete()
    assert published(db, "map_nodes", "shop") == published(db, "map_moves", "shop") == []


def test_the_map_has_short_labels_and_a_start_within_the_viewers_limit_of_paths(policy, db):
    draw, tools = random.Random(0), [f"a_tool_with_a_very_long_name_indeed_{n}" for n in range(30)]
    chats = (
        [user("Go"), *(m for t in draw.sample(tools, 5) for m in (call(t), result()))] for _ in range(60)
    )
    record_all(policy, [(chat, draw.randrange(2)) for chat in chats])
    view = policy.publish()

    def paths(depth):
        query = "FOR v, e IN 1..@depth ANY @start GRAPH 'policy_map' RETURN e._key"
        return list(db.aql.execute(query, bind_vars={"depth": depth, "start": view.map_start}))

    assert len(paths(view.map_depth)) < 250 <= len(paths(view.map_depth + 2))
    assert len(set(paths(view.map_depth))) > len(published(db, "map_moves")) / 2
    assert max(len(vertex["label"]) for vertex in published(db, "map_nodes")) < 30


def test_saved_start_nodes(saved, db):
    first = saved("start nodes")[0]
    assert (db.document(first["start_node"])["state"], first["visits"]) == ("battery low", 3)


def test_saved_best_action(saved):
    rows = saved("best action", state="Battery")
    assert [(row["action"], row["best"]) for row in rows] == [
        ("dock", True),
        ("wait", False),
        ("drive on", False),
    ]


def test_saved_successors(saved):
    def actions(depth):
        return {
            row["edges"][0]["action"] for row in saved("successors to a depth", state="docked", depth=depth)
        }

    assert (actions(1), actions(2)) == ({"plug in", "leave"}, {"plug in", "leave", "charge"})
    assert saved("successors to a depth", state="docked")[0]["vertices"][0]["_key"] == "docked (4)"


def test_saved_path_to_a_reward(saved):
    (path,) = saved("a path to a reward", state="battery low")
    assert [move["action"] for move in path["edges"]] == ["dock", "plug in", "charge"]
    labels = ["battery low (2)", "docked (4)", "docked and plugged in (8)", "(end)"]
    assert [vertex["_key"] for vertex in path["vertices"]] == labels
    assert [vertex["_id"] for vertex in path["vertices"][:-1]] == [move["_from"] for move in path["edges"]]
    assert saved("a path to a reward", state="battery low", depth=2) == []


def test_saved_route_to_a_goal(saved):
    (path,) = saved("a route to a goal", state="battery low", goal="Plugged in")
    assert [move["action"] for move in path["edges"]] == ["dock", "plug in"]
    assert path["vertices"][-1]["_key"] == "docked and plugged in (8)"
    assert saved("a route to a goal", state="battery low", goal="plugged in", depth=1) == []
    assert saved("a route to a goal", state="docked", goal="asleep") == []


def test_saved_predecessors(saved):
    def moves(depth):
        rows = saved("predecessors to a depth", state="plugged in", depth=depth)
        return [(row["edges"][0]["action"], row["edges"][0]["share_of_arrivals"]) for row in rows]

    assert (moves(1), moves(2)) == ([("plug in", 1)], [("plug in", 1), ("dock", 1)])


def test_saved_worst_actions(saved):
    rows = saved("the worst actions", limit=2)
    assert [(row["action"], round(row["loss"]), row["better"]) for row in rows] == [
        ("drive on", 5, "dock"),
        ("leave", 4, "plug in"),
    ]


def test_saved_episode(saved):
    assert [row["reward"] for row in saved("an episode", episode=1)] == [0, 0, 8]


def test_saved_list_of_episodes_and_the_whole_transcript_of_one(saved, mem):
    shop, long = mem.policy("shop"), "one order, paid. " * 100
    shop.record_chat(HASTY, episode="earlier", reward=0)
    shop.record_chat(
        [*CAREFUL[:2], result(long), *CAREFUL[3:]], episode="7", reward=1, context={"user": "ann"}
    )
    listed = [
        [row[name] for name in ("episode", "kind", "steps", "rating", "context")]
        for row in saved("episodes", policy="shop")
    ]
    assert listed == [["7", "chat", 3, 1, {"user": "ann"}], ["earlier", "chat", 2, 0, {}]]
    assert [
        (row["turn"], row["role"], row["text"])
        for row in saved("a chat's transcript", policy="shop", episode=7)
    ] == [
        (0, "user", CAREFUL[0]["content"]),
        (0, "agent", "find_order\nlamp"),
        (0, "result", long),
        (1, "agent", "refund"),
        (1, "result", "ok"),
        (2, "agent", "Done."),
    ]


def test_saved_reload_shows_an_edit_made_by_hand(saved, robot, db):
    db.collection("reward_nodes").delete("first")
    assert robot.best_action("battery low").action == "dock"
    saved("reload after editing by hand")
    assert robot.best_action("battery low", valid_actions=["wait", "drive on"]).action == "wait"
    assert "dock" not in {move.action for move in robot.successors("battery low")}


def test_the_package_prints_the_queries_that_are_checked_in():
    command = [sys.executable, "-m", "graphmem.store.arango.saved_queries"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed == (SCHEMA / "arango-queries.json").read_text(), f"Write {command[1:]}'s output there."
    assert all(query.keys() == {"name", "value", "parameter"} for query in json.loads(printed))
