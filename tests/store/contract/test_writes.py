from dataclasses import replace

import pytest

from graphmem import StoreError
from graphmem.store import open_store
from graphmem.store.documents import Edge, Tombstone
from graphmem.store.protocol import StaleError
from tests.support.batches import at_angle, ids, node, record, said, write

ODD = "a/b 'c' \"d\" 100% \\ @x 🙂 日本語"


def test_a_node_reads_back_whole_after_reopening(store, config):
    full = node(
        ODD,
        ODD,
        version=3,
        fingerprint="f",
        state="nul \0 inside",
        state_key=ODD,
        state_id=-(2**63),
        action=ODD,
        reward=1.0,
        final_reward=-0.1,
        next_state="next",
        next_state_key="k",
        next_state_id=2**63 - 1,
        terminated=True,
        truncated=True,
        episode=ODD,
        index=4,
        valid_actions='["a"]',
        outcome="fine",
        observation_id=2**53 + 1,
        context='{"z":1.0,"a":123456789012345678901234567890,"_key":null}',
        created_at=-5,
        initial_q=0.5,
        uses=2,
        rated_at=1_800_000_000_000_001,
        turn='{"ids":9007199254740993}',
        lesson='{"faded":1.0}',
    )
    write(store, ODD, inserts=[full])
    store.close()
    reopened = open_store(config)
    found = reopened.nodes([ODD, "missing"])
    reopened.close()
    assert found == {ODD: replace(full, position=0)}
    assert type(found[ODD].reward) is float


def test_each_batch_advances_the_head(store):
    assert store.head("p") is None
    write(store, kind=None, settings={"discount": 0.5, "half_life": 3.0})
    assert store.head("p").kind is None
    write(store, inserts=[node("a"), node("b")], settings={"half_life": None})
    head = store.head("p")
    assert (head.kind, head.revision, head.written, head.removals) == ("steps", 2, 2, 0)
    assert head.settings == {"discount": 0.5, "half_life": None}
    assert store.heads() == [head]


def test_a_survey_reports_what_exists(store):
    steps = [node(f"s{i}", episode="e", index=i) for i in range(11)]
    write(store, inserts=steps, vectors={("state", 1): at_angle(0)}, request_id="r")
    write(store, "q", inserts=[node("other", "q", episode="f", index=0)])
    survey = store.survey(
        "p",
        node_ids=["s0", "other", "missing"],
        vectors=[("state", 1), ("state", 2), ("observation", 1)],
        episodes=["e", "f"],
        request_id="r",
    )
    assert survey.head == store.head("p")
    assert survey.nodes.keys() == {"s0", "other"}
    assert survey.vectors == {("state", 1)}
    assert {episode: tail.id for episode, tail in survey.tails.items()} == {"e": "s10"}
    assert survey.request_seen
    assert not store.survey("p", request_id="new").request_seen


def test_writers_that_only_add_do_not_make_each_other_stale(store):
    write(store, inserts=[node("a")], base=None)
    write(store, inserts=[node("b")], base=None)
    assert [(n.id, n.position) for n in store.nodes_in_order("p", limit=9)] == [("a", 0), ("b", 1)]


@pytest.mark.parametrize(
    "cause",
    [
        {"inserts": [node("new"), node("elsewhere")]},
        {"inserts": [node("new"), node("twin", episode="e", index=0)]},
        {"expected": {"a": 1}},
        {"expected": {"missing": 0}},
        {"expected_episodes": {"e": 6}},
        {"expected_episodes": {"e": None}},
        {"expected_episodes": {"missing": 0}},
        {"needed_vectors": [("state", 2)]},
        {"request_id": "used"},
        {"kind": "experience"},
    ],
    ids=str,
)
def test_a_stale_batch_changes_nothing(store, cause):
    write(store, "q", inserts=[node("elsewhere", "q")], request_id="used")
    write(store, inserts=[node("a", episode="e", index=0)], episodes=[record("e", version=7)])
    base = store.head("p")
    write(store, inserts=[node("b")])
    before = store.head("p")
    parts = {
        "inserts": [node("new")],
        "vectors": {("state", 1): at_angle(0)},
        "messages": {"a": said("hello")},
        "episodes": [record("f")],
        "traces": {"t": "e"},
        "tombstones": [Tombstone(1, 2)],
    }
    with pytest.raises(StaleError):
        write(store, base=base, **parts | cause)
    assert [each.id for each in store.episodes_in_order("p", limit=9)] == ["e"]
    assert (store.messages(["a"]), store.episode_of_trace("p", "t"), store.tombstones("p")) == (
        {},
        None,
        set(),
    )
    assert store.head("p") == before
    assert store.nodes(["new"]) == {}
    assert store.vectors("p", "state")[0] == []


def test_a_stale_first_batch_creates_no_policy(store):
    write(store, inserts=[node("a")])
    with pytest.raises(StaleError):
        write(store, "q", inserts=[node("a", "q")])
    assert store.head("q") is None


def test_a_removal_makes_stale_only_a_batch_that_copies_texts(store):
    write(store, inserts=[node("a")])
    base = store.head("p")
    write(store, base=None, copies_texts=True)
    write(store, deletes=list(store.nodes(["a"]).values()))
    for earlier in (base, None):
        with pytest.raises(StaleError):
            write(store, base=earlier, copies_texts=True)
        write(store, base=earlier, inserts=[node(f"after {bool(earlier)}")])
    write(store, copies_texts=True)
    assert (store.head("p").written, store.head("p").removals) == (3, 1)


def test_an_edit_deletes_nodes_without_counting_as_a_removal(store):
    write(store, inserts=[node("a"), node("b")])
    base = store.head("p")
    write(store, deletes=list(store.nodes(["a"]).values()), removing=False)
    write(store, base=base, copies_texts=True)
    assert (store.head("p").removals, store.changes("p", base).removed) == (0, [0])


def test_a_batch_is_stale_once_a_vector_that_it_needs_is_released(store):
    kept, released = ("state", 1), ("state", 2)
    write(store, inserts=[node("a", state_id=1)], vectors=dict.fromkeys([kept, released], at_angle(0)))
    base = store.head("p")
    write(store, release_vectors=[kept, released], removing=False)
    write(store, base=base, inserts=[node("b", state_id=1)], needed_vectors=[kept, kept])
    with pytest.raises(StaleError):
        write(store, base=base, inserts=[node("c", state_id=2)], needed_vectors=[kept, released])


def test_an_edge_to_a_node_that_was_deleted_meanwhile_is_never_stored(store):
    write(store, inserts=[node("a"), node("b")])
    base = store.head("p")
    write(store, deletes=list(store.nodes(["b"]).values()))
    with pytest.raises(StaleError):
        write(store, base=base, expected={"b": 0}, edges=[Edge("a", "b", "go")])
    assert store.edges_from(["a"]) == []


def test_deleting_a_node_removes_its_edges_and_frees_its_id(store):
    write(store, inserts=[node(id) for id in "abc"], edges=[Edge(*ends, "go") for ends in ("ab", "bc", "ac")])
    write(store, deletes=list(store.nodes(["b"]).values()))
    write(store, inserts=[node("b")])
    assert store.edges_from(["a", "b", "c"]) == [Edge("a", "c", "go")]
    assert all(finding.status != "failure" for finding in store.check())


def test_the_same_edge_is_stored_once(store):
    write(store, inserts=[node("a"), node("b")], edges=[Edge("a", "b", "go")])
    write(store, edges=[Edge("a", "b", "go"), Edge("a", "b", "run")])
    assert sorted(store.edges_from(["a"])) == [Edge("a", "b", "go"), Edge("a", "b", "run")]


def test_dropping_a_policy_leaves_nothing_of_it(store):
    nodes = [node(f"n{i}") for i in range(2501)]
    edges, vectors = [Edge("n0", "n1", "go")], {("state", 1): at_angle(0)}
    write(store, inserts=nodes, edges=edges, vectors=vectors, analysis=b"x", request_id="r")
    write(store, "q", inserts=[node("kept", "q")], request_id="of q")
    assert ids(store.nodes_in_order("p", limit=9999)) == ids(nodes)
    old = store.head("p")
    assert store.drop_policy("p")
    assert not store.drop_policy("p")
    assert store.nodes([*ids(nodes), "kept"]).keys() == {"kept"}
    survey = store.survey("p", vectors=list(vectors), request_id="r")
    assert (survey.head, survey.vectors, survey.request_seen) == (None, set(), False)
    assert store.survey("p", request_id="of q").request_seen
    with pytest.raises(StaleError):
        write(store, base=old, inserts=[node("late")])
    write(store, inserts=nodes[:2], request_id="r")
    assert store.head("p").epoch != old.epoch
    assert (store.edges_from(["n0"]), store.analysis("p")) == ([], None)


def test_an_analysis_replaces_the_last_one(store):
    write(store, analysis=bytes(range(256)) * 20_000)
    assert store.analysis("p") == bytes(range(256)) * 20_000
    write(store, analysis=b"short")
    write(store, inserts=[node("a")])
    assert (store.analysis("p"), store.head("p").analyzed) == (b"short", 2)


def test_a_closed_store_says_so(store):
    store.close()
    with pytest.raises(StoreError, match="closed"):
        store.head("p")


def test_a_setting_is_dropped_and_the_others_stay(store):
    write(store, settings={"rule:a": "1", "rule:b": "2"})
    write(store, dropped_settings=["rule:a", "absent"], settings={"discount": 0.5})
    assert store.head("p").settings == {"rule:b": "2", "discount": 0.5}


def test_an_edge_is_relabelled_and_the_others_stay(store):
    old, new, other = Edge("a", "b", "go"), Edge("a", "b", "walk"), Edge("a", "b", "run")
    write(store, inserts=[node("a"), node("b")], edges=[old, other])
    write(store, relabelled=[old], edges=[new])
    assert sorted(store.edges_from(["a"])) == [other, new]
