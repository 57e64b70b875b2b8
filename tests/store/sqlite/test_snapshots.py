import random
import shutil

import pytest

from benchmarks.chats.logs import made_up_runs
from graphmem import AgentMemory, MemoryConfig, Step, backup_store, restore_store
from graphmem.replica import replica
from graphmem.replica.revision import Revision
from graphmem.store.sqlite import index, node_rows, search, snapshots
from tests.support.embedders import WordEmbedder

pytestmark = pytest.mark.slow

QUESTIONS = ["topic3 word7", "topic1 word2 word9", "topic5"]


@pytest.fixture(autouse=True)
def small_counts_as_large(monkeypatch):
    for module in (replica, search):
        monkeypatch.setattr(module, "SNAPSHOT_FROM", 100)
        monkeypatch.setattr(module, "SNAPSHOT_LAG", 50)
    monkeypatch.setattr(index, "EXACT_UP_TO", 100)


def log(name, count=400):
    draw = random.Random(name)
    return [
        Step(
            f"topic{draw.randrange(8)} word{draw.randrange(40)} {name}é{i}",
            f"act {draw.randrange(5)}",
            draw.random(),
            episode=f"{name} {i // 4}",
            terminated=i % 8 == 3,
            id=f"{name}-{i}",
            state_key=f"key {i % 50}" if i % 10 == 0 else None,
            valid_actions=["act 0", "act 1"] if i % 7 == 0 else None,
        )
        for i in range(count)
    ]


def opened(path):
    return AgentMemory(MemoryConfig(path=path), WordEmbedder())


def answers(path):
    with opened(path) as mem:
        policy = mem.policy()
        ranked = [a for text in (*QUESTIONS, log("first")[5].state) for a in policy.rank_actions(text)]
        ranked += policy.rank_actions(state_key="key 10")
        figures = [
            (a.action, round(a.value, 4), a.evidence, a.episodes, round(a.similarity, 9)) for a in ranked
        ]
        return (
            figures,
            [e.id for e in policy.episodes()],
            [move.state for move in policy.plan("topic2").steps],
        )


def answers_of_the_store_alone(path):
    return answers(shutil.copy(path, path.with_name("alone.db")))


def files(path):
    return sorted(path.parent.glob(f"{path.name}-snapshot-*"))


@pytest.fixture
def path(tmp_path):
    with opened(tmp_path / "a.db") as mem:
        mem.policy().record_steps(log("first"))
    assert len(files(tmp_path / "a.db")) == 2
    return tmp_path / "a.db"


@pytest.fixture
def rows_read(monkeypatch):
    counts, changes, read_new = [], node_rows._changes, search._Mirror._read_new

    def counting_vectors(mirror, db):
        before = mirror._index.size
        read_new(mirror, db)
        counts.append(mirror._index.size - before)

    def counting_rows(*arguments):
        counts.append(len((found := changes(*arguments)).rows))
        return found

    monkeypatch.setattr(node_rows, "_changes", counting_rows)
    monkeypatch.setattr(search._Mirror, "_read_new", counting_vectors)
    return counts


def test_a_new_process_reads_only_what_came_after_the_snapshot_and_answers_alike(path, rows_read):
    with opened(path) as mem:
        mem.policy().record_steps(log("later", 8))
        mem.policy().episode("first 1").finish(5)
    rows_read.clear()
    found = answers(path)
    assert 0 < max(rows_read) <= 9
    assert found == answers_of_the_store_alone(path)


def test_a_table_from_a_snapshot_grows_past_its_room_and_is_saved_again(path, rows_read):
    with opened(path) as mem:
        for start in range(0, 200, 20):
            mem.policy().best_action("topic1")
            mem.policy().record_steps(log("later")[start : start + 20])
    rows_read.clear()
    found = answers(path)
    assert not any(rows_read) and found == answers_of_the_store_alone(path)


def test_the_first_reader_saves_what_is_missing_even_if_it_never_closes(path):
    for file in files(path):
        file.unlink()
    with opened(path) as mem:
        mem.policy().best_action("topic1")
        assert len(files(path)) == 2


@pytest.mark.parametrize("part", [0, 1])
@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: bytes(len(data)), lambda data: data[::-1]]
)
def test_a_damaged_snapshot_counts_as_missing(path, part, damage):
    expected, file = answers(path), files(path)[part]
    file.write_bytes(damage(file.read_bytes()))
    assert answers(path) == expected


def test_one_of_another_version_is_not_used(path, rows_read, monkeypatch):
    monkeypatch.setattr(snapshots, "VERSION", snapshots.VERSION + 1)
    answers(path)
    assert 400 in rows_read


def test_a_copied_folder_keeps_its_snapshots(path, tmp_path_factory, rows_read):
    copy = shutil.copytree(path.parent, tmp_path_factory.mktemp("copy") / "folder", copy_function=shutil.copy)
    answers(copy / path.name)
    assert not any(rows_read)


def test_a_store_that_was_put_back_by_hand_never_trusts_a_snapshot_of_its_lost_future(path):
    earlier = shutil.copy(path, path.with_name("earlier"))
    with opened(path) as mem:
        mem.policy().record_steps(log("lost"))
    shutil.copy(earlier, path)
    with opened(path) as mem:
        mem.policy().record_steps(log("other"))
        mem._core.in_use.clear()
    assert answers(path) == answers_of_the_store_alone(path)


def test_a_restore_or_a_new_store_leaves_no_snapshot_of_the_old_one(path):
    with opened(path) as mem:
        backup_store(mem, path.with_name("backup"))
    restore_store(MemoryConfig(path=path), path.with_name("backup"))
    assert not files(path)
    answers(path)
    path.unlink()
    opened(path).close()
    assert not files(path)


@pytest.mark.parametrize(
    "erase", [lambda policy: policy.episode("secret").delete(), lambda policy: policy.delete()]
)
def test_erased_text_leaves_every_file_and_no_reader_saves_it_again(path, erase):
    with opened(path) as reader:
        reader.policy().record_steps([*log("later"), Step("hush hush", "whisper", 1, episode="secret")])
    assert b"hush" in files(path)[1].read_bytes()
    with opened(path) as reader, opened(path) as eraser:
        reader.policy().best_action("topic1")
        erase(eraser.policy())
        assert not files(path)
        reader.policy().record_steps(log("more"))
        reader.policy().best_action("topic1")
    assert len(files(path)) == 2
    for file in path.parent.iterdir():
        assert not any(word in file.read_bytes() for word in (b"hush", b"whisper", b"secret"))


def test_a_snapshot_that_is_overtaken_by_an_erasure_is_not_put_in_place(path):
    with opened(path) as mem:
        saved = mem._core.store.saved_table("default")
        mem.policy().episode("first 0").delete()
        mem._core.store.save_table(saved.head, saved.parts)
        assert not files(path)


def test_snapshots_are_as_private_as_their_store(path):
    path.chmod(0o600)
    with opened(path) as mem:
        mem.policy().record_steps(log("later"))
    assert {file.stat().st_mode & 0o777 for file in files(path)} == {0o600}


def test_a_new_process_advises_a_chat_without_reading_the_others_again(tmp_path, monkeypatch):
    runs, path, read = made_up_runs(), tmp_path / "a.db", []
    with opened(path) as mem:
        mem.policy().record_steps(step for run in runs for step in run.steps())
        expected = mem.policy().advise(runs[0].messages[:1], episode="new")
    preludes = Revision.preludes
    monkeypatch.setattr(Revision, "preludes", lambda *given: read.extend(given[1]) or preludes(*given))
    with opened(path) as mem:
        assert mem.policy().advise(runs[0].messages[:1], episode="new") == expected != ""
        assert "find_order" not in mem.policy().advise(runs[0].messages[:3], episode="new")
    assert len(read) == 1
