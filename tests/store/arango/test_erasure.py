import json
from dataclasses import replace

import numpy as np
import pytest

from graphmem import Step
from graphmem.store.arango import copies
from graphmem.store.arango.layout import COLLECTIONS, VECTORS
from graphmem.store.arango.server import Session
from graphmem.store.nodes import vector_keys
from graphmem.store.protocol import StaleError
from tests.support.chats import call, reply, result, user
from tests.support.internals import core_of, publish_values

SECRET = "zebracorn"


def holding_the_secret(db):
    return {name for name in COLLECTIONS if SECRET in json.dumps(list(db.collection(name)))}


def count_vectors(db):
    return sum(db.collection(name).count() for name in VECTORS.values())


@pytest.fixture
def log(mem):
    mem.policy().record_steps(
        [
            Step("hello", "greet", episode="e"),
            Step(f"I am {SECRET}", f"look up {SECRET}", 1, episode="e", id=SECRET, context={"who": SECRET}),
            Step("goodbye", "wave", episode="e", terminated=True),
        ]
    )
    return mem.policy()


ERASURES = {
    "delete": lambda mem: mem.reward.delete(SECRET),
    "delete_where": lambda mem: mem.policy().delete_where(context={"who": SECRET}),
    "episode": lambda mem: mem.policy().episode("e").delete(),
    "policy": lambda mem: mem.policy().delete(),
}


@pytest.mark.parametrize("erase", ERASURES)
def test_erased_text_is_in_no_collection(mem, log, db, erase):
    publish_values(mem, "default")
    copies = {"state_nodes", "state_moves", "map_nodes", "map_moves"}
    assert holding_the_secret(db) == {"reward_nodes", "memory_relations", *copies}
    ERASURES[erase](mem)
    assert holding_the_secret(db) == set()
    assert count_vectors(db) == 2 * db.collection("reward_nodes").count()


@pytest.mark.parametrize("is_edited", [False, True])
def test_nothing_of_a_forgotten_chat_is_in_any_collection(mem, policy, db, is_edited):
    chat = [user(f"I am {SECRET}"), call("find", name=SECRET), result(f"Found {SECRET}"), reply()]
    policy.record_chat(chat, episode=SECRET, context={"user": SECRET})
    store = core_of(mem).store
    space = store.space()
    keys = [key for node in store.nodes_of_episodes("default", [SECRET]) for key in vector_keys(node)]
    store.add_vectors("default", space.id, dict.fromkeys(keys, np.array(space.probe, np.float32)))
    assert count_vectors(db) == 4
    publish_values(mem, "default")
    assert holding_the_secret(db) >= {"reward_nodes", "turn_messages", "episode_records", "state_nodes"}
    if is_edited:
        policy.record_chat([chat[0], call("ask"), result(), reply()], episode=SECRET)
    policy.forget(episodes=[SECRET])
    assert (holding_the_secret(db), count_vectors(db)) == (set(), 0)
    assert db.collection("episode_tombstones").count()


def test_a_dropped_policy_leaves_no_document(mem, log, db):
    for episode in ("kept", "forgotten"):
        log.record_chat([user("Hello"), reply()], episode=episode)
    log.forget(episodes=["forgotten"])
    publish_values(mem, "default")
    log.delete()
    assert {name for name in COLLECTIONS if db.collection(name).count()} == {"store_meta"}


@pytest.mark.parametrize("moment", ["before", "during"])
def test_an_erasure_that_races_with_publishing_wins(mem, log, db, monkeypatch, moment):
    """Either before the publisher's transaction begins, or just after it has taken its snapshot."""
    name = {"before": "graph", "during": "execute"}[moment]
    original = getattr(copies, name)

    def erase_first(*args):
        monkeypatch.undo()
        mem.reward.delete(SECRET)
        return original(*args)

    monkeypatch.setattr(copies, name, erase_first)
    assert publish_values(mem, "default").states == 2
    assert holding_the_secret(db) == set()


def test_an_erasure_that_began_before_a_publication_removes_it(mem, log, db, monkeypatch):
    run = Session.all

    def publish_after_the_snapshot(session, query, **values):
        if "verdict" in query:
            monkeypatch.undo()
            publish_values(mem, "default")
            assert "state_nodes" in holding_the_secret(db)
        return run(session, query, **values)

    monkeypatch.setattr(Session, "all", publish_after_the_snapshot)
    mem.reward.delete(SECRET)
    assert holding_the_secret(db) == set()


@pytest.mark.parametrize("erase", ["delete", "policy"])
def test_an_erasure_removes_staged_vectors_and_stops_more_from_coming(mem, log, db, erase):
    store = core_of(mem).store
    head, (keys, vectors) = store.head("default"), store.vectors("default", "state")
    staged = {("state", key): vector for key, vector in zip(keys, vectors, strict=True)}

    def parts():
        yield head, staged
        assert count_vectors(db) == 9
        assert "re-embedding" in {finding.check for finding in store.check()}
        ERASURES[erase](mem)
        assert count_vectors(db) == 2 * db.collection("reward_nodes").count()
        yield head, staged
        pytest.fail("Vectors of erased text were staged.")

    with pytest.raises(StaleError):
        store.replace_vectors(replace(store.space(), id="next"), [head], parts())
    assert "re-embedding" not in {finding.check for finding in store.check()}
