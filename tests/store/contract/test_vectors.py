from dataclasses import replace

import numpy as np
import pytest

from graphmem import EmbedderMismatchError
from graphmem.store.protocol import StaleError
from tests.support.batches import SPACE, at_angle, ids, node, said, turn, write

WIDER = replace(SPACE, id="second", probe=[1.0, 0.0, 0.0])
UP = np.array([0, 0, 1], np.float32)


def states(angles):
    return {("state", key): at_angle(angle) for key, angle in angles.items()}


def nearest(store, policy="p", limit=9):
    return [hit.state_id for hit in store.nearest_states(policy, at_angle(0), limit=limit, space=SPACE.id)]


def test_the_first_space_claimed_stays(store):
    assert store.claim_space(WIDER) == store.space() == SPACE


def test_states_come_nearest_first_with_ties_by_id(store):
    write(store, vectors=states({1: 60, 5: 10, -3: 10, 4: 10, -9: 10, 2: 170}))
    assert nearest(store) == [-9, -3, 4, 5, 1, 2]
    assert nearest(store, limit=2) == [-9, -3]
    hits = store.nearest_to_state("p", 2, limit=1)
    assert hits == [(1, pytest.approx(np.cos(np.radians(110))))]
    assert store.nearest_to_state("p", 77, limit=1) == []


def test_search_stays_inside_its_policy(store):
    write(store, vectors=states({1: 80}))
    write(store, "crowd", vectors=states(dict.fromkeys(range(10, 400), 1)))
    write(store, "lessons", kind="experience", vectors=states({2: 0}))
    assert (nearest(store, limit=3), nearest(store, "lessons"), nearest(store, "nothing")) == ([1], [2], [])
    assert nearest(store, None, limit=999) == [*range(10, 400), 1]


def test_a_vector_goes_with_the_last_node_that_uses_it(store):
    nodes = [node(id, state_id=1, observation_id=1) for id in "ab"]
    write(store, inserts=nodes, vectors=states({1: 0, 2: 50}) | {("observation", 1): at_angle(0)})
    keys = [("state", 1), ("observation", 1)]
    for id, left in (("a", set(keys)), ("b", set())):
        assert nearest(store, limit=1) == [1]
        write(store, deletes=list(store.nodes([id]).values()), release_vectors=keys)
        assert store.survey("p", vectors=keys).vectors == left
    assert nearest(store, limit=1) == [2]


def test_a_vector_changes_only_by_being_dropped_first(store):
    write(store, vectors=states({1: 0, 2: 50}) | {("action", 1): at_angle(3)})
    write(store, vectors=states({1: 90}))
    assert nearest(store) == [1, 2]
    write(store, drop_vectors=[("state", 1)], vectors=states({1: 90}))
    assert nearest(store) == [2, 1]
    keys, vectors = store.vectors("p", "action")
    assert (keys, vectors.tolist(), vectors.dtype) == ([1], [at_angle(3).tolist()], np.float32)


def test_nodes_are_found_by_their_observations(store):
    nodes = [node(id, observation_id=key) for id, key in zip("abcd", (2, 1, 2, 1), strict=True)]
    write(store, inserts=nodes, vectors={("observation", 1): at_angle(0), ("observation", 2): at_angle(60)})
    for policy in ("p", None):
        found = store.nearest_nodes(policy, at_angle(0), limit=3, space=SPACE.id)
        assert [(n.id, round(cosine, 5)) for n, cosine in found] == [("b", 1), ("d", 1), ("a", 0.5)]


def test_replacing_vectors_shuts_out_the_old_space(store):
    write(store, vectors=states({1: 0, 2: 9}), analysis=b"x")
    assert nearest(store) == [1, 2]
    head = store.head("p")
    store.replace_vectors(WIDER, [head], [(head, {("state", 2): UP})])
    assert store.nearest_states("p", UP, limit=5, space=WIDER.id) == [(2, 1.0)]
    assert (store.space(), store.analysis("p"), store.head("p").analyzed) == (WIDER, None, 0)
    assert store.changes("p", head).head.removals == 1
    with pytest.raises(EmbedderMismatchError):
        nearest(store)
    with pytest.raises(EmbedderMismatchError):
        write(store, vectors=states({3: 0}))


@pytest.mark.parametrize("trouble", [KeyboardInterrupt, StaleError])
def test_an_unfinished_replacement_changes_nothing(store, trouble):
    write(store, vectors=states({1: 0}))
    head = store.head("p")

    def parts():
        yield head, {("state", 8): UP}
        assert nearest(store) == [1]
        if trouble is KeyboardInterrupt:
            raise trouble
        write(store, inserts=[node("meanwhile")])

    with pytest.raises(trouble):
        store.replace_vectors(WIDER, [head], parts())
    assert (store.space(), nearest(store)) == (SPACE, [1])
    store.replace_vectors(WIDER, store.heads(), [(head, {("state", 1): UP})])
    assert store.vectors("p", "state")[0] == [1]


def two_nearest(store, policy="p"):
    return [hit.state_id for hit in store.nearest_states(policy, at_angle(0), limit=2, space=SPACE.id)]


def test_a_vector_that_an_edit_released_is_not_found_until_it_comes_again(store):
    vectors = {("state", key): at_angle(10 * key) for key in (1, 2, 3)}
    write(store, inserts=[node(str(key), state_id=key) for key in (1, 2, 3)], vectors=vectors)
    assert two_nearest(store) == two_nearest(store, None) == [1, 2]
    write(store, deletes=list(store.nodes("1").values()), release_vectors=list(vectors), removing=False)
    assert two_nearest(store) == two_nearest(store, None) == [2, 3]
    write(store, inserts=[node("again", state_id=1)], vectors=vectors)
    assert two_nearest(store) == two_nearest(store, None) == [1, 2]


def test_turns_lack_their_vectors_until_those_are_added(store):
    turns = [turn(str(i), state_id=i, observation_id=10 + i) for i in range(1, 5)]
    messages = {each.id: said("Hello") for each in turns}
    write(
        store,
        inserts=[node("step", state_id=9), *turns],
        messages=messages,
        vectors={("state", 2): at_angle(20)},
    )
    write(store, "q", inserts=[turn("other", "q", state_id=8)])
    head = store.head("p")
    assert ids(store.turns_without_vectors("p", "state", limit=2)) == ["1", "3"]
    assert ids(store.turns_without_vectors("p", "state", after=3, limit=2)) == ["4"]
    assert two_nearest(store) == [2]
    store.add_vectors("p", SPACE.id, {("state", 1): at_angle(10), ("observation", 13): at_angle(0)})
    assert ids(store.turns_without_vectors("p", "state", limit=9)) == ["3", "4"]
    assert ids(store.turns_without_vectors("p", "observation", limit=9)) == ["1", "2", "4"]
    assert [each.id for each, _ in store.nearest_nodes("p", at_angle(0), limit=9, space=SPACE.id)] == ["3"]
    assert (two_nearest(store), store.head("p")) == ([1, 2], head)
    assert store.turns_without_vectors("nothing", "state", limit=9) == []


def test_a_late_vector_is_dropped_if_it_is_there_or_no_node_has_it(store):
    write(store, inserts=[turn("a", state_id=1), turn("b", state_id=2)], vectors={("state", 1): at_angle(0)})
    write(store, deletes=list(store.nodes("b").values()))
    late = dict.fromkeys([("state", 1), ("state", 2), ("observation", 1)], at_angle(90))
    store.add_vectors("p", SPACE.id, late)
    store.add_vectors("nothing", SPACE.id, late)
    keys, vectors = store.vectors("p", "state")
    assert (keys, vectors.tolist(), store.vectors("p", "observation")[0]) == ([1], [[1, 0]], [])
    assert store.head("nothing") is None


def test_a_late_vector_of_another_space_is_refused(store):
    write(store, inserts=[turn("a", state_id=1)])
    with pytest.raises(EmbedderMismatchError):
        store.add_vectors("p", "another", {("state", 1): at_angle(0)})
    assert store.vectors("p", "state")[0] == []
