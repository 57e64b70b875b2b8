from dataclasses import replace

from graphmem.store.documents import Edge, Row
from tests.support.batches import ids, node, write


def test_first_changes_hold_the_whole_policy(store):
    assert store.changes("p", None) is None
    first = node("a", state_id=7, reward=1.0, final_reward=2.0, episode="e", index=0, created_at=9)
    write(store, inserts=[first, node("b")], edges=[Edge("a", "b", "go")])
    changes = store.changes("p", None)
    assert (changes.reset, changes.head, changes.links) == (True, store.head("p"), [(0, 1)])
    assert changes.rows[0] == Row(0, "a", 7, "at a", None, "go", 3, None, None, None, 0, 0, "e", 9, None, 0)


def test_a_row_tells_whether_its_node_is_a_turn(store):
    write(store, inserts=[node("step"), node("turn", turn="{}")])
    assert [bool(Row(*row).is_turn) for row in store.changes("p", None).rows] == [False, True]


def test_later_changes_hold_only_what_changed(store):
    write(store, inserts=[node(id) for id in "abcd"], edges=[Edge("a", "b", "go")])
    since, stored = store.head("p"), store.nodes("abcd")
    assert store.changes("p", since).rows == []
    write(store, inserts=[node("e")], edges=[Edge("d", "a", "go"), Edge("c", "e", "go")])
    write(store, updates=[replace(stored["b"], reward=5.0, version=1)])
    write(store, deletes=[stored["c"]])
    changes = store.changes("p", since)
    assert not changes.reset
    assert [(row[1], row[6]) for row in changes.rows] == [("b", 5), ("e", 0)]
    assert (changes.links, changes.removed) == ([(3, 0)], [2])


def test_a_reader_of_a_dropped_policy_starts_again(store):
    write(store, inserts=[node("a")])
    since = store.head("p")
    store.drop_policy("p")
    write(store, inserts=[node("b")])
    changes = store.changes("p", since)
    assert (changes.reset, [row[1] for row in changes.rows]) == (True, ["b"])


def test_pages_by_reward_break_ties_by_position(store):
    rewards = {"a": 1.0, "b": 2.0, "c": 1.0, "d": -1.0}
    late = node("e", reward=0.0, final_reward=3.0)
    write(store, inserts=[*(node(id, reward=reward) for id, reward in rewards.items()), late])
    assert ids(store.nodes_by_reward("p", limit=3)) == ["e", "b", "a"]
    assert ids(store.nodes_by_reward("p", after=(1.0, 0), limit=3)) == ["c", "d"]
    assert ids(store.nodes_in_order("p", after=1, limit=2)) == ["c", "d"]
    assert store.nodes_by_reward("nothing", limit=3) == store.nodes_in_order("nothing", limit=3) == []


def test_nodes_are_found_by_episode_and_by_state(store):
    steps = [node(f"{e}{i}", episode=e, index=i, state_id=i) for i in range(2) for e in "efg"]
    write(store, inserts=steps)
    write(store, "q", inserts=[node("other", "q", episode="e", index=0, state_id=9)])
    assert ids(store.nodes_of_episodes("p", ["f", "e"])) == ["e0", "f0", "e1", "f1"]
    assert sorted(ids(store.nodes_of_states([1, 9]))) == ["e1", "f1", "g1", "other"]


def test_a_walk_honours_depth_and_ends_on_cycles(store):
    edges = [Edge(*ends, "go") for ends in ("ac", "ab", "bd", "cd", "da", "de", "ee")]
    write(store, inserts=[node(id) for id in "abcde"], edges=[*edges, Edge("a", "b", "run")])

    def walk(start, direction="successors", depth=1, limit=9):
        return "".join(ids(store.walk([start], direction, depth=depth, limit=limit)[start]))

    assert [walk("a", depth=depth) for depth in (1, 2, 50)] == ["bc", "bcd", "bcde"]
    assert walk("a", depth=50, limit=1) == "b"
    assert walk("d", "predecessors", depth=9) == "bca"
    assert (walk("e", depth=3), walk("missing")) == ("e", "")


def test_totals_count_late_rewards(store):
    write(
        store,
        inserts=[
            node("a", reward=1.0, final_reward=2.0, state_id=1),
            node("b", reward=-1.0, state_id=2),
            node("c", action="Go", reward=5.0, state_id=1),
        ],
    )
    assert sorted(store.action_totals("p")) == [("Go", 1, 5, 5, 5), ("go", 2, 2, -1, 3)]
    assert store.action_totals_of_states([2]) == [("go", 1, -1, -1, -1)]
    assert store.action_totals("nothing") == []
