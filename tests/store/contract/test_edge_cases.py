from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from graphmem import InvalidInputError, PolicyMap
from graphmem.store.documents import Edge, PublishedGraph, PublishedMap, PublishedMove, PublishedState
from graphmem.store.protocol import StaleError
from tests.support.batches import SPACE, at_angle, ids, node, write

# A locale takes some of these for equal, and some are no legal key.
LOOKALIKES = ["caf\u00e9", "cafe\u0301", "Cafe", "cafe", "ca\u200bfe", "cafe ", "a/b", "_", "..", "語" * 1024]


def test_names_are_the_same_only_if_their_bytes_are(store):
    for name in LOOKALIKES:
        write(store, name, inserts=[node(name, name, episode="e", index=0)])
    steps = [node(f"n{i}", episode=name, index=0, action=name) for i, name in enumerate(LOOKALIKES)]
    write(store, inserts=steps)
    for i, name in enumerate(LOOKALIKES):
        assert ids(store.nodes_in_order(name, limit=9)) == ids(store.nodes([name]).values()) == [name]
        assert ids(store.nodes_of_episodes("p", [name])) == [f"n{i}"]
    assert sorted(totals.action for totals in store.action_totals("p")) == sorted(LOOKALIKES)


def test_numbers_keep_their_value_and_their_type(store):
    first_moment, last_moment = -62_135_596_800_000_000, 253_402_300_799_999_999
    nodes = [
        node("a", reward=1e100, final_reward=0.0, created_at=first_moment, initial_q=1.0, next_state_id=0),
        node("b", reward=5e-324, created_at=last_moment, rated_at=0, next_state=""),
    ]
    write(store, inserts=nodes, settings={"whole": 1.0, "count": 1})
    stored = store.nodes_in_order("p", limit=2)
    assert repr(stored) == repr([replace(one, position=i) for i, one in enumerate(nodes)])
    assert repr(sorted(store.head("p").settings.items())) == "[('count', 1), ('whole', 1.0)]"
    assert [row[13] for row in store.changes("p", None).rows] == [first_moment, last_moment]


def test_one_batch_can_insert_update_and_delete(store):
    write(store, inserts=[node("a"), node("b")], edges=[Edge("a", "b", "go")])
    a, b = store.nodes_in_order("p", limit=2)
    changed = replace(a, reward=2.0, version=1)
    write(store, inserts=[node("c")], updates=[changed], deletes=[b], edges=[Edge("a", "c", "go")] * 2)
    assert store.nodes_in_order("p", limit=9) == [changed, node("c", position=2)]
    assert (store.edges_from("abc"), store.head("p").revision) == ([Edge("a", "c", "go")], 2)


def test_of_policies_that_race_for_an_id_one_gets_it(store):
    def claim(policy):
        try:
            write(store, policy, inserts=[node("prize", policy)])
        except StaleError:
            return None
        return policy

    with ThreadPoolExecutor(8) as pool:
        winners = [policy for policy in pool.map(claim, "abcdefgh") if policy]
    assert winners == [store.nodes(["prize"])["prize"].policy] == [head.policy for head in store.heads()]


def test_a_zero_vector_is_similar_to_nothing(store):
    zero = np.zeros(2, np.float32)
    write(store, vectors={("state", 1): at_angle(180), ("state", 2): zero})
    assert store.nearest_states("p", at_angle(0), limit=9, space=SPACE.id) == [(2, 0), (1, pytest.approx(-1))]
    assert store.nearest_states("p", zero, limit=9, space=SPACE.id) == [(1, 0), (2, 0)]


def test_asking_for_nothing_gives_nothing(store):
    write(store, inserts=[node("a")], analysis=b"")
    assert store.nodes([]) == store.walk([], "successors", depth=1, limit=1) == {}
    assert store.edges_from([]) == store.nodes_of_states([]) == store.nodes_of_episodes("p", []) == []
    assert (store.action_totals_of_states([]), store.analysis("p")) == ([], b"")


def test_publishing_is_stale_after_a_removal_or_else_points_to_export(store, config):
    write(store, inserts=[node("a")])
    base = store.head("p")
    states = PublishedGraph(
        [PublishedState("at a", None, 0.0, "go")], [PublishedMove(0, "end", "go", 1.0, 0.0, 1, 0.0)]
    )
    graph = states, states, PublishedMap(PolicyMap(nodes=[], edges=[], all_nodes=0, all_edges=0), [])
    if not config.arango:
        with pytest.raises(InvalidInputError, match=r"graphmem export FILE\.graphml"):
            store.publish(base, *graph)
        return
    write(store, inserts=[node("b")])
    store.publish(base, *graph)
    write(store, deletes=list(store.nodes(["a"]).values()))
    with pytest.raises(StaleError):
        store.publish(base, *graph)


def test_the_texts_of_steps_are_those_at_the_positions_asked_for_less_turns(store):
    full = node("a", state="hall", state_key="h", outcome="é", next_state="vault", context='{"n": 1}')
    write(store, inserts=[full, node("b"), node("c", turn="{}")])
    write(store, "q", inserts=[node("d", "q")])
    ((position, context, texts),) = store.step_texts("p", [0, 2, 7])
    assert (position, context, list(texts)) == (0, '{"n": 1}', ["hall", "h", full.action, "é", "vault"])
    assert store.step_texts("p", []) == store.step_texts("absent", [0]) == []
