"""The indexes in memory and their snapshot files, after an edit has deleted vectors."""

import pytest

from graphmem.store.sqlite import search
from tests.support.batches import SPACE, at_angle, write
from tests.support.files import store_at

COUNT = 1800


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "SNAPSHOT_FROM", 100)
    monkeypatch.setattr(search, "SNAPSHOT_LAG", 50)
    with store_at(tmp_path / "a.db") as store:
        store.claim_space(SPACE)
        add(store, range(COUNT))
        store.save_vectors("p")
    return tmp_path / "a.db"


def add(store, keys):
    write(store, vectors={("state", key): at_angle(key / 20) for key in keys})


def release(store, keys):
    write(store, release_vectors=[("state", key) for key in keys], removing=False)


def nearest(store):
    return [hit.state_id for hit in store.nearest_states("p", at_angle(0), limit=2, space=SPACE.id)]


def snapshot(path):
    (file,) = path.parent.glob("*-snapshot-*")
    return file.read_bytes()


def test_an_edit_leaves_the_snapshot_and_no_process_finds_what_it_released(path):
    before = snapshot(path)
    with store_at(path) as store, store_at(path) as reader:
        assert nearest(reader) == [0, 1]
        release(store, [0, 2])
        assert nearest(reader) == [1, 3]
    with store_at(path) as store:
        assert nearest(store) == [1, 3] and snapshot(path) == before


def test_a_snapshot_that_grows_after_an_edit_does_not_bring_back_what_that_released(path):
    before = snapshot(path)
    with store_at(path) as store:
        release(store, [0])
        add(store, range(COUNT, COUNT + 60))
        store.save_vectors("p")
    with store_at(path) as store:
        assert nearest(store) == [1, 2] and snapshot(path) != before


def test_results_are_checked_against_the_file_only_for_a_while_after_an_edit(path, monkeypatch):
    checks, listed = [], search.listed
    monkeypatch.setattr(search, "listed", lambda ids: checks.append(ids) or listed(ids))
    with store_at(path) as store:
        assert nearest(store) == [0, 1] and not checks
        release(store, [1, 500])
        assert [nearest(store) for _ in range(50)] == [[0, 2]] * 50 and 0 < len(checks) < 25
        assert 500 not in dict(store.nearest_states("p", at_angle(25), limit=3, space=SPACE.id))


@pytest.mark.slow
def test_a_snapshot_of_mostly_released_vectors_is_made_anew(path):
    with store_at(path) as store:
        add(store, range(COUNT, 3000))
        store.save_vectors("p")
        before = snapshot(path)
        release(store, range(2800))
        assert [nearest(store) for _ in range(2)] == [[2800, 2801]] * 2
        assert len(snapshot(path)) < len(before) / 10
