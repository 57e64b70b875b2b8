import contextlib
import time
from dataclasses import replace

import numpy as np
import pytest

from graphmem.embedders.protocol import unit
from graphmem.store import open_store
from graphmem.store.arango import transport, vector_indexes
from graphmem.store.arango.server import Session
from graphmem.store.documents import Space
from graphmem.store.sqlite.index import cosines
from tests.support.batches import node, write
from tests.support.standin import StandIn
from tests.support.stores import driver

SPACE = Space(id="first", model="toy", method="none", probe=[1.0] * 8)
POINTS = unit(np.random.default_rng(0).normal(size=(4200, 8)))


@contextlib.contextmanager
def opened(config):
    with contextlib.closing(open_store(config)) as store:
        store.claim_space(SPACE)
        yield store


def add(store, policy, keys, kind="state"):
    write(store, policy, vectors={(kind, key): POINTS[abs(key)] for key in keys})


def nearest(store, policy, query=POINTS[7], limit=10):
    return [hit.state_id for hit in store.nearest_states(policy, query, limit=limit, space=SPACE.id)]


def exact(keys, query=POINTS[7], limit=10):
    return [keys[row] for row in np.argsort(-cosines(POINTS[np.abs(keys)], query))[:limit]]


def settle(store, kind="state"):
    """Wait for the build in the background, and give the index in use."""
    keeper, deadline = store._searches[kind].keeper, time.monotonic() + 300
    while keeper._builder and keeper._builder.is_alive() and time.monotonic() < deadline:
        time.sleep(0.02)
    return keeper.index


def index_names(config):
    with driver(config.arango) as db:
        return [
            index["name"] for index in db.collection("state_vectors").indexes() if index["type"] == "vector"
        ]


def verdict(store):
    return next(finding for finding in store.check() if finding.check == "vector index")


@pytest.fixture
def small_tiers(monkeypatch):
    """A real server may leave an index of fewer than 1,000 vectors untrained."""
    monkeypatch.setattr(vector_indexes, "FIRST_TIER", 1024 + 512)
    monkeypatch.setattr(vector_indexes, "GROWTH", 2)


def assert_small_is_found_beside_large(config, *, indexed):
    few, many = [-1, -2, -3], list(range(4200))
    with opened(config) as store:
        add(store, "few", few)
        add(store, "many", many[:3000])
        assert (nearest(store, "few"), nearest(store, "many")) == (exact(few), exact(many[:3000]))
        assert (index_names(config), verdict(store).status) == ([], "ok")
        add(store, "many", many[3000:])
        assert nearest(store, "few") == exact(few)
        assert bool(settle(store)) == bool(index_names(config)) == indexed
        assert nearest(store, "few") == exact(few)
        assert len(set(nearest(store, "many")) & set(exact(many))) >= 9
        assert nearest(store, None, POINTS[1], 2) == [-1, 1]
        assert store.nearest_to_state("many", 7, limit=1)[0].state_id == exact(many)[1]
        assert store.nearest_to_state("many", 99_999, limit=1) == []
        assert bool(settle(store)) == indexed
        return verdict(store)


@pytest.mark.slow
def test_three_vectors_are_found_beside_thousands_before_and_after_the_index(config):
    assert assert_small_is_found_beside_large(config, indexed=True).status == "ok"


@pytest.mark.parametrize(
    ("flags", "cure"),
    [
        (["--no-vector-index"], "--vector-index"),
        (["--version", "3.12.4"], "Upgrade"),
        (["--version", "3.12.6"], ""),
        (["--version", "3.12.9"], ""),
    ],
    ids=str,
)
@pytest.mark.slow
def test_they_are_found_on_other_servers_too(flags, cure):
    with StandIn(*flags) as server, server.database() as config:
        finding = assert_small_is_found_beside_large(config, indexed=not cure)
    assert (finding.status, cure in finding.cure) == ("warning" if cure else "ok", True)


@pytest.mark.usefixtures("small_tiers")
def test_the_index_is_rebuilt_after_growth_and_other_processes_follow(config, monkeypatch):
    with opened(config) as store:
        add(store, "p", range(1600))
        first = settle(store)
        with opened(config) as replica:
            assert settle(replica) == first
            add(store, "p", range(1600, 3200))
            second = settle(store)
            assert (second.tier, index_names(config)) == (2 * first.tier, [second.name])
            monkeypatch.setattr(vector_indexes, "_RECOUNT_SECONDS", 0)
            assert nearest(replica, "p", limit=1) == [7]
            assert settle(replica) == second


@pytest.mark.usefixtures("small_tiers")
def test_a_dropped_index_costs_one_more_request_and_comes_back(config, db):
    with opened(config) as store:
        add(store, "p", range(1600))
        index = settle(store)
        db.collection("state_vectors").delete_index(index.name)
        assert nearest(store, "p") == exact(list(range(1600)))
        assert settle(store) == index


@pytest.mark.usefixtures("small_tiers")
def test_the_index_spares_a_scan_unless_it_gives_too_few_rows(standin, standin_config, monkeypatch):
    scanned, rows = [], Session.rows

    def counting(session, query, *args, **values):
        execute = session.db.aql.execute
        cursor = execute(
            query, bind_vars={name: value for name, value in values.items() if f"@{name}" in query}
        )
        scanned.append(cursor.statistics()["scanned_index"])
        return rows(session, query, *args, **values)

    with opened(standin_config) as store:
        add(store, "p", range(1600))
        settle(store)
        assert standin.requests_for(lambda: nearest(store, "p", limit=1600)) == 1
        monkeypatch.setattr(Session, "rows", counting)
        assert nearest(store, "p", limit=1) == [7]
        assert nearest(store, "p", limit=1600) == exact(list(range(1600)), limit=1600)
    # Both count the policy's vectors. Only the second reads them all again.
    assert scanned[0] < 1600 + 100 and scanned[1] > 2 * 1600


@pytest.mark.usefixtures("small_tiers")
def test_nodes_are_found_through_the_index(config):
    with opened(config) as store:
        write(store, inserts=[node(id, observation_id=7) for id in "ab"])
        add(store, "p", range(1600), "observation")
        assert settle(store, "observation")
        found = store.nearest_nodes("p", POINTS[7], limit=2, space=SPACE.id)
        assert [(found_node.id, round(cosine, 6)) for found_node, cosine in found] == [("a", 1), ("b", 1)]


@pytest.mark.usefixtures("small_tiers")
@pytest.mark.slow
def test_an_indexed_store_moves_to_another_dimension(config):
    narrow, points = replace(SPACE, id="second", probe=[1.0] * 4), unit(POINTS[:1600, :4])
    with opened(config) as store:
        add(store, "p", range(1600))
        old, head = settle(store), store.head("p")

        def parts():
            yield head, {("state", key): point for key, point in enumerate(points[:1000])}
            assert (nearest(store, "p", limit=1), settle(store)) == ([7], old)
            yield head, {("state", key): point for key, point in enumerate(points[1000:], 1000)}

        store.replace_vectors(narrow, [head], parts())
        assert store.nearest_states("p", points[9], limit=1, space=narrow.id)[0].state_id == 9
        new = settle(store)
        assert (index_names(config), new.field != old.field) == ([new.name], True)


@pytest.mark.usefixtures("small_tiers")
def test_a_process_that_only_searches_learns_of_an_index_that_another_built(config, monkeypatch):
    with opened(config) as reader, opened(config) as writer:
        add(writer, "p", range(1600))
        index = settle(writer)
        assert (nearest(reader, "p", limit=1), settle(reader)) == ([7], None)
        monkeypatch.setattr(vector_indexes, "_RECOUNT_SECONDS", 0)
        assert (nearest(reader, "p", limit=1), settle(reader)) == ([7], index)


@pytest.mark.usefixtures("small_tiers")
def test_a_hardened_server_that_tells_no_version_gets_its_index_and_its_check(config, monkeypatch):
    send = transport._SendOnce.send_request

    def hardened(self, session, method, url, **more):
        reply = send(self, session, method, url, **more)
        if url.endswith("/_api/version"):
            reply.raw_body = '{"server": "arango"}'
        return reply

    monkeypatch.setattr(transport._SendOnce, "send_request", hardened)
    with opened(config) as store:
        add(store, "p", range(1600))
        assert settle(store) and {finding.status for finding in store.check()} == {"ok"}
        assert any("hardened" in finding.detail for finding in store.check())
