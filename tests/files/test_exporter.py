import csv
import gzip
import io

import networkx as nx
import pytest

from graphmem import (
    AgentMemory,
    InvalidInputError,
    MemoryConfig,
    NotFoundError,
    Step,
    export_file,
    import_file,
)
from graphmem.episodes import updates
from tests.samples.format_1.make import QUESTIONS, LetterEmbedder, fill
from tests.support.embedders import WordEmbedder
from tests.support.internals import core_of
from tests.support.logs import exported, load

AWKWARD = ["=SUM(A1)", "+1", "-1", "@x", "'quoted", "a;=1", 'bell\x07 <b> & "\u2028" 🙂']


def scratch(embedder):
    return AgentMemory(MemoryConfig(path=":memory:"), embedder)


def answers(mem):
    advice = [mem.policy(name).rank_actions(text) for name, texts in QUESTIONS.items() for text in texts]
    values = [dict(mem.policy(name).to_networkx().nodes(data="value")) for name in QUESTIONS]
    return advice, values, mem.experience.retrieve("free disk space")


def test_an_export_restores_the_same_advice_values_and_second_export_in_either_direction(config):
    with (
        scratch(LetterEmbedder()) as first,
        AgentMemory(config, LetterEmbedder()) as second,
        scratch(LetterEmbedder()) as third,
    ):
        fill(first)
        for source, target in ((first, second), (second, third)):
            load(target, exported(source), analyze=True)
            assert exported(target) == exported(first)
            assert answers(target) == answers(first)
        nodes = [core_of(mem).store.nodes(["rated"])["rated"] for mem in (first, third)]
        assert nodes[0].rated_at == nodes[1].rated_at
        assert load(second, exported(first)).added == 0


@pytest.fixture
def filled(mem):
    mem.policy().record_steps([Step(text, text, -1.5, episode="e", outcome=text) for text in AWKWARD])
    mem.policy().episode("e").finish(4)
    return mem


def test_json_lines_keep_any_text_and_can_be_compressed(filled, tmp_path):
    filled.record_reward(" e\u0301\r\n\0 ", " a ", 1e100, policy="other", context={"n": 10**30, "": {}})
    report = export_file(filled, path := tmp_path / "backup.jsonl.gz")
    assert (report.nodes, report.edges, report.consistent) == (8, 6, True)
    with scratch(WordEmbedder()) as restored:
        import_file(restored, path)
        assert exported(restored) == gzip.decompress(path.read_bytes())
        assert restored.reward.get_by_policy("other") == filled.reward.get_by_policy("other")


def test_one_policy_can_be_exported_or_restored(filled):
    filled.record_reward("s", "a", 1, policy="other")
    with scratch(WordEmbedder()) as restored:
        assert "'default'" in load(restored, exported(filled), policy="other").notes[0]
        assert exported(restored) == exported(filled, policy="other")
        with pytest.raises(InvalidInputError, match="only: 'default', 'other'"):
            load(restored, exported(filled), policy="othr")
    with pytest.raises(NotFoundError, match="othr"):
        exported(filled, policy="othr")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda lines: lines[:-1], "cut off"),
        (lambda lines: [lines[0].replace(b"2", b"3"), *lines[1:]], "Upgrade"),
        (lambda lines: [lines[0].replace(b"2", b'"2"'), *lines[1:]], "format must be a whole number"),
        (lambda lines: lines[:4] + lines[5:], "no step above it"),
        (lambda lines: [*lines[:3], lines[4], lines[3], *lines[5:]], "index"),
    ],
)
def test_a_damaged_or_newer_export_restores_nothing(filled, damage, cause):
    with scratch(WordEmbedder()) as restored:
        with pytest.raises(InvalidInputError, match=cause):
            load(restored, b"".join(damage(exported(filled).splitlines(keepends=True))))
        assert restored.policies() == []


def test_a_damaged_export_can_be_salvaged(filled):
    lines = exported(filled).splitlines(keepends=True)
    lines[3] = lines[3][:40] + b"\n"
    with scratch(WordEmbedder()) as restored:
        assert load(restored, b"".join(lines[:-1]), skip_bad_rows=True).added == len(AWKWARD) - 1


def test_an_export_does_not_mix_into_a_stored_episode_of_the_same_name(filled):
    with scratch(WordEmbedder()) as other:
        other.policy().episode("e").record("s", "a")
        before = exported(other)
        with pytest.raises(InvalidInputError, match="episode 'e' has other steps"):
            load(other, exported(filled))
        assert exported(other) == before


def test_an_export_of_a_busy_store_says_so_and_can_be_restored(filled, tmp_path, monkeypatch):
    monkeypatch.setattr(updates, "_PAGE", 3)
    filled.policy().episode("open").record("s", "a")

    def write(stage, share):
        filled.policy().episode("open").record("s", "a")

    path = tmp_path / "busy.jsonl"
    assert not export_file(filled, path, progress=write).consistent
    with scratch(WordEmbedder()) as restored:
        report = import_file(restored, path)
    assert (report.added, report.notes) == (8, ["The store was being written to while this export was made."])


def test_a_failed_export_leaves_the_earlier_file_alone(filled, tmp_path):
    (folder := tmp_path / "backups").mkdir()
    (path := folder / "backup.jsonl").write_text("earlier")

    def interrupt(stage, share):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export_file(filled, path, progress=interrupt)
    assert (list(folder.iterdir()), path.read_text()) == ([path], "earlier")
    with pytest.raises(InvalidInputError, match="cannot be written"):
        export_file(filled, folder / "missing" / "backup.jsonl")


def test_an_export_never_replaces_the_store(tmp_path):
    with AgentMemory(MemoryConfig(path=tmp_path / "a.db"), WordEmbedder()) as mem:
        for format, cause in ((None, "--format"), ("jsonl", "the store itself")):
            with pytest.raises(InvalidInputError, match=cause):
                export_file(mem, tmp_path / "a.db", format=format)


def test_in_csv_no_text_is_a_formula_and_importing_it_gives_the_texts_back(filled):
    table = exported(filled, format="csv")
    rows = list(csv.DictReader(io.StringIO(table.decode("utf-8-sig"), newline="")))
    assert [row["action"] for row in rows] == [f"'{text}" for text in AWKWARD[:5]] + AWKWARD[5:]
    assert [float(row["reward"]) for row in rows] == [-1.5] * 6 + [2.5]
    with scratch(WordEmbedder()) as restored:
        load(restored, table)
        assert exported(restored, format="csv") == table


def test_graphml_holds_the_state_graph_with_its_values(filled):
    graph = nx.read_graphml(io.BytesIO(exported(filled, format="graphml")))
    values = {data["label"]: data.get("value") for _, data in graph.nodes(data=True)}
    assert values["=SUM(A1)"] == pytest.approx(filled.policy().value_backup().value("=SUM(A1)"))
    assert values[AWKWARD[-1].replace("\x07", "\ufffd")] == 2.5
    assert len({data["id"] for *_, data in graph.edges(data=True)}) == len(AWKWARD)
