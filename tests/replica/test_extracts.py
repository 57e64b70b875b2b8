"""A large policy keeps its chats' extracts, which save a new process time and change none of its answers."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from graphmem import MemoryConfig, backup_store, diagnose, export_file, import_file, restore_store
from graphmem.chats.reader import read_chat
from graphmem.episodes import merge
from graphmem.models.chats import turns
from graphmem.models.chats.situation import Situation
from graphmem.models.fixes.index import SessionIndex
from graphmem.replica import extracts, replica
from graphmem.replica.revision import Revision
from graphmem.replica.stored_log import StoredLog
from graphmem.store.sqlite.store import SqliteStore
from tests.support.chats import CAREFUL, HASTY, REFUND, call, reply, result, user
from tests.support.coding import HERE, MENDED, MISSING, ran
from tests.support.embedders import WordEmbedder
from tests.support.files import destroy, opened, root_of, rows_of, run_sql
from tests.support.internals import core_of

KINDS = ("runs", "sessions", "turns")
TESTING = user("Run the tests of the cart")
CORRECTED = [TESTING, *MISSING, *ran("pip install pytest"), user("No! Never use pip in this repo."), reply()]
CODING = HERE | {"owner": "another", "repo": "elsewhere"}
CHATS = {
    **{f"careful {n}": (CAREFUL, 1, {"user": f"customer {n}"}) for n in range(3)},
    **{f"hasty {n}": (HASTY, 0, None) for n in range(3)},
    **{f"mended {n}": ([TESTING, *MENDED, reply()], None, CODING) for n in range(3)},
    "corrected": (CORRECTED, None, CODING),
}


@contextmanager
def counting_as_large(written):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(replica, "SNAPSHOT_FROM", written)
        patch.setattr(extracts, "SNAPSHOT_LAG", 0)
        patch.setattr(extracts, "_TURNS_AT_ONCE", 10)
        patch.setattr(extracts, "_CHATS_AT_ONCE", 4)
        patch.setattr(turns, "_MANY_TURNS", 10)
        patch.setattr(turns, "_EXTRACTED_AT_ONCE", 15)
        yield


@pytest.fixture(autouse=True)
def small_counts_as_large():
    with counting_as_large(1):
        yield


def fill(policy):
    for id, (chat, rating, context) in CHATS.items():
        policy.record_chat(chat, episode=id, reward=rating, context=context)
    assert policy.best_action(messages=[REFUND])


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with counting_as_large(1), opened(path := tmp_path_factory.mktemp("extracts") / "a.db") as mem:
        fill(mem.policy())
    return path


@pytest.fixture(scope="module")
def expected(original):
    found = answers_from_the_chats(original)
    assert "find_order" in found["advice"][0] and found["judgements"][0] != found["judgements"][1]
    assert "uv run pytest" in found["advice"][1] and "Never use pip" in found["advice"][1]
    return found


@pytest.fixture
def path(original):
    return alone(original)


@pytest.fixture
def chats_read(monkeypatch):
    """The ids of the chats that are read whole for an index."""
    ids, read = set(), Revision._read_turns

    def noting(revision, episodes):
        ids.update(map(revision.episode_id, episodes.tolist()))
        return read(revision, episodes)

    monkeypatch.setattr(Revision, "_read_turns", noting)
    return ids


def alone(path):
    """A copy of the store, with no snapshot files."""
    return Path(shutil.copy(path, tempfile.mkdtemp(dir=path.parent)))


def held(path):
    return {(id, kind): data for id, kind, data in rows_of(path, "SELECT episode, kind, data FROM extracts")}


def of_all_kinds(ids):
    return {(id, kind) for id in ids for kind in KINDS}


def indexes(mem):
    """What each of the three indexes has. Advice shows only some of that."""
    log = StoredLog(core_of(mem), core_of(mem).snapshot("default"))
    chats, names = log.chats(), log.names.episodes.items
    rows, asked = np.flatnonzero(chats.ratings.turns), [CAREFUL[:3], CORRECTED[:3], CORRECTED[:-1]]
    with log.index(SessionIndex) as index:
        sessions = {names[n]: repr(each) for n, each in index.history(chats.revision).sessions.items()}
    return {
        "likeness": [chats.likeness(Situation.of_chat(read_chat(c))).total(rows).tolist() for c in asked],
        "calls": [column.tolist() for column in chats.calls(rows)],
        "runs": {names[n]: run.tokens.tolist() for n, run in chats.nearest_runs(None, 99).items()},
        "sessions": sessions,
    }


def answers(path):
    """Those of a new process that has no snapshot files."""
    with opened(alone(path)) as mem:
        policy = mem.policy()
        found = indexes(mem) | {"judgements": [policy.judge(chat) for chat in (CAREFUL, HASTY)]}
        found["advice"] = [
            policy.advise([REFUND], episode="asker 1"),
            policy.advise([TESTING, *MISSING], episode="asker 2", context=CODING),
        ]
        core_of(mem).in_use.clear()
        return found


def answers_from_the_chats(path):
    with counting_as_large(10**9):
        return answers(path)


def test_after_closing_a_new_process_answers_alike_and_reads_no_chat_for_it(path, expected, chats_read):
    assert held(path).keys() == of_all_kinds(CHATS)
    assert answers(path) == expected
    assert not chats_read & CHATS.keys()
    assert answers_from_the_chats(path) == expected and chats_read >= CHATS.keys()


def test_an_import_leaves_the_next_process_no_chat_to_read(path, tmp_path, chats_read):
    with opened(path) as mem:
        export_file(mem, tmp_path / "chats.jsonl")
    with opened(new := tmp_path / "new.db") as mem:
        import_file(mem, tmp_path / "chats.jsonl", analyze=False)
    assert held(new).keys() == of_all_kinds(CHATS)
    chats_read.clear()
    found = answers(new)
    assert not chats_read & CHATS.keys() and found == answers_from_the_chats(new)


def test_a_process_that_only_records_chats_leaves_their_extracts_if_it_wrote_much(path, monkeypatch):
    monkeypatch.setattr(merge, "SNAPSHOT_LAG", 35)
    for ids, kept in ((["one"], []), (["two", "three", "four"], ["one", "two", "three", "four"])):
        with opened(path) as mem:
            for id in ids:
                mem.policy().record_chat(CAREFUL, episode=id)
        assert held(path).keys() == of_all_kinds([*CHATS, *kept])


def test_closing_after_a_renaming_makes_the_extracts_that_it_voided(path):
    with opened(path) as mem:
        mem.policy().rename_action("find_order", "look_up")
        assert held(path).keys() == of_all_kinds(id for id in CHATS if not id.startswith("careful"))
    assert held(path).keys() == of_all_kinds(CHATS)


def test_a_small_policy_keeps_none_and_one_long_chat_is_not_worth_storing(path, tmp_path, monkeypatch):
    with counting_as_large(1000), opened(tmp_path / "small.db") as mem:
        fill(mem.policy())
    assert not held(tmp_path / "small.db")
    monkeypatch.setattr(extracts, "SNAPSHOT_LAG", 3)
    with opened(path) as mem:
        mem.policy().advise(CAREFUL * 3, episode="under way")
    assert held(path).keys() == of_all_kinds(CHATS)


def test_no_extract_holds_a_chats_text(path):
    data = b"".join(held(path).values()).lower()
    texts = "refund lamp broken find_order paid voucher customer pytest never found shop elsewhere cart"
    assert len(data) > 1000 and not [word for word in texts.split() if word.encode() in data]


@pytest.mark.parametrize(
    ("erase", "erased"),
    [
        (lambda policy: policy.forget(episodes=["corrected", "hasty 1"]), {"corrected", "hasty 1"}),
        (lambda policy: policy.forget(context={"user": "customer 1"}), {"careful 1"}),
        (lambda policy: policy.episode("mended 0").delete(), {"mended 0"}),
    ],
)
def test_an_erasure_takes_the_extracts_of_its_chats_and_no_others(path, chats_read, erase, erased):
    before = held(path)
    with opened(path) as mem:
        erase(mem.policy())
        assert held(path) == {key: data for key, data in before.items() if key[0] not in erased}
    assert not chats_read
    assert answers(path) == answers_from_the_chats(path)


def test_an_erased_extract_leaves_no_bytes_in_any_file(path):
    def is_in_a_file():
        return any(data in file.read_bytes() for file in path.parent.iterdir() if file.is_file())

    data = held(path)["corrected", "sessions"]
    assert is_in_a_file()
    with opened(path) as mem:
        mem.policy().forget(episodes=["corrected"])
    assert not is_in_a_file()


def test_another_policys_chats_of_the_same_ids_keep_their_extracts_through_erasures(path):
    before = held(path)
    with opened(path) as mem:
        fill(mem.policy("other"))
    assert rows_of(path, "SELECT count(*) FROM extracts") == [(2 * len(before),)]
    with opened(path) as mem:
        mem.policy("other").episode("corrected").delete()
        mem.policy("other").delete()
    assert held(path) == before and rows_of(path, "SELECT count(*) FROM extracts") == [(len(before),)]


def recording(id, chat, **more):
    return lambda mem: mem.policy().record_chat(chat, episode=id, **more)


def step_of(mem, id, place):
    return mem.policy().episode(id).steps()[place].id


CHANGES = {
    "extended": recording("mended 0", [*CHATS["mended 0"][0], user("Thanks"), reply()], context=CODING),
    "a last result": recording("mended 0", [*CHATS["mended 0"][0], user("Never use uv.")], context=CODING),
    "edited": recording("corrected", [*CORRECTED[:-2], user("Fine, go on."), reply()], context=CODING),
    "rated again": recording("careful 0", CAREFUL, reward=0),
    "moved": recording("careful 0", [user("Where is my parcel?"), call("track"), result(), reply()]),
    "a step patched": lambda mem: mem.reward.patch(step_of(mem, "careful 0", 1), action="apologize"),
    "a step deleted": lambda mem: mem.reward.delete(step_of(mem, "mended 0", 1)),
    "renamed": lambda mem: mem.policy().rename_action("find_order", "look_up"),
    "user_key": lambda mem: mem.policy().configure(user_key="owner"),
    "project_key": lambda mem: mem.policy().configure(project_key="repo"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_after_a_change_the_answers_are_those_of_the_chats_as_they_now_are(path, expected, change):
    with opened(path) as mem:
        CHANGES[change](mem)
    assert answers(path) == answers_from_the_chats(path) != expected


def test_an_extract_of_a_chat_that_changed_while_it_was_made_is_not_stored(path, monkeypatch):
    def save(store, policy, made, save=SqliteStore.save_extracts):
        other.policy().rename_action("find_order", "look_up")
        save(store, policy, made)

    run_sql(path, "DELETE FROM extracts")
    monkeypatch.setattr(extracts, "_TURNS_AT_ONCE", 1000)
    with opened(path) as other, opened(path) as mem, monkeypatch.context() as patch:
        patch.setattr(SqliteStore, "save_extracts", save)
        mem.policy().best_action(messages=[REFUND])
        kept = {id for id, kind in held(path) if kind == "turns"}
    assert kept == {id for id in CHATS if not id.startswith("careful")}


def test_a_process_that_is_behind_neither_uses_nor_leaves_an_extract_of_other_turns(path):
    def lengths(revision):
        found = revision.extracts(turns.TURNS, np.unique(revision.steps.episode))
        return [(len(each.rows), len(turns.TurnNumbers.of_extracts([each]).turns)) for each in found]

    with opened(path) as behind:
        revision = core_of(behind).snapshot("default").revision
        with opened(path) as mem:
            CHANGES["extended"](mem)
            indexes(mem)
        assert held(path).keys() == of_all_kinds(CHATS)
        assert {rows - made for rows, made in lengths(revision)} == {0}
    assert answers(path) == answers_from_the_chats(path)


@pytest.mark.parametrize(
    "damage",
    [
        "data = substr(data, 1, 20)",
        "data = 'text'",
        "data = (SELECT data FROM extracts AS e WHERE e.episode = 'corrected' AND e.kind = extracts.kind)",
        "recipe = recipe + 1",
    ],
)
def test_a_damaged_extract_is_made_again_from_its_chat_alone(path, expected, chats_read, damage):
    run_sql(path, f"UPDATE extracts SET {damage} WHERE episode = 'careful 1'")
    assert answers(path) == expected and chats_read & CHATS.keys() == {"careful 1"}


def test_a_damaged_page_of_extracts_spoils_no_answer_or_analysis_and_doctor_mends_it(path, expected):
    def statuses(**options):
        return {each.status for each in diagnose(MemoryConfig(path=path), WordEmbedder(), **options)}

    assert "failure" not in statuses()
    destroy(path, root_of(path, "extracts_by_episode"))
    with opened(alone(path)) as mem:
        assert indexes(mem).items() <= expected.items()
        assert mem.policy().analyze().episodes == len(CHATS)
    assert "failure" in statuses()
    assert "failure" not in statuses(repair=True) | statuses()
    assert answers(path) == expected


@pytest.mark.parametrize("has_extracts", [True, False])
def test_a_read_only_store_answers_alike_and_stays_as_it_is(path, expected, monkeypatch, has_extracts):
    run_sql(path, f"DELETE FROM extracts WHERE NOT {has_extracts}")
    before = path.read_bytes()
    # Permissions don't bind root, so the question is answered as for anyone else.
    monkeypatch.setattr(os, "access", lambda *_: False)
    with opened(path) as mem:
        assert indexes(mem).items() <= expected.items()
        assert mem.policy().judge(CAREFUL) == expected["judgements"][0]
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == before


def test_closing_a_read_only_store_reads_no_chat_for_extracts_that_it_cannot_keep(path, monkeypatch):
    run_sql(path, "DELETE FROM extracts")
    monkeypatch.setattr(os, "access", lambda *_: False)
    with opened(path) as mem:
        assert mem.policy().snapshot()
        monkeypatch.setattr(Revision, "_read_turns", lambda *_: pytest.fail("A chat was read."))


def test_a_process_that_only_records_chats_saves_the_index_of_their_turns(tmp_path, monkeypatch):
    monkeypatch.setattr(merge, "SNAPSHOT_LAG", 1)
    with opened(tmp_path / "a.db") as mem:
        mem.policy().record_chat(CAREFUL, episode="careful", reward=1)
    with opened(tmp_path / "a.db") as mem:
        assert core_of(mem).snapshot("default").models.saved_names == {"turns"}


def test_a_restore_brings_back_the_backups_extracts_and_no_later_ones(path, expected, tmp_path):
    before = held(path)
    with opened(path) as mem:
        backup_store(mem, tmp_path / "backup")
        CHANGES["renamed"](mem)
    assert held(path) != before
    restore_store(MemoryConfig(path=path), tmp_path / "backup")
    assert held(path) == before and answers(path) == expected
