"""What 0.2.0 stored opens whole. To make these pass, change the code and never the samples."""

import gzip
import io
import json
import shlex
import sys

import pytest

from graphmem import AgentMemory, ConflictError, MemoryConfig, diagnose, import_file
from graphmem.hooks import command, mishaps, settings
from graphmem.hooks.places import Place
from graphmem.hooks.programs import PROGRAMS
from graphmem.replica import embedder
from tests.samples.format_1.make import LetterEmbedder
from tests.samples.release_3.make import ANN, FOLDER, LESSON, LONG_RESULT, PRIVATE, PROJECT, RULE
from tests.support import coding
from tests.support.chats import CAREFUL, REFUND, actions
from tests.support.stores import load_dump


def sample(name):
    return gzip.decompress((FOLDER / name).read_bytes())


def assert_whole(mem):
    totals = {name: mem.reward.get_policy_summary(name)["total"] for name in mem.policies()}
    assert totals == {"coder": 9, "experience": 3, "robot": 2, "shop": 54, "shop lessons": 1, "tried": 16}
    assert [found for found in diagnose(mem.config, LetterEmbedder()) if found.status == "failure"] == []
    assert_rules_hold(mem)
    assert_lessons_go_on(mem)
    assert_chats_are_known(mem.policy("shop"))


def assert_rules_hold(mem):
    shop, robot = mem.policy("shop"), mem.policy("robot")
    assert [(rule.text, rule.when, rule.context) for rule in shop.rules()] == [
        (RULE, None, {}),
        ("Ann gets free returns.", REFUND["content"], ANN),
    ]
    to_ann, to_others = (shop.explain(messages=[REFUND], context=each) for each in (ANN, None))
    assert (RULE in to_others, "free returns" in to_others, "free returns" in to_ann) == (True, False, True)
    assert robot.best_action("a shut door").action == "knock"
    assert robot.drop_rule("59ce72b49bc3") and robot.best_action("a shut door").action == "blast"


def assert_lessons_go_on(mem):
    (learned,) = mem.policy("shop").lessons()
    assert (learned.policy, learned.status) == ("shop lessons", "trial")
    assert learned.sources == [f"c{number}" for number in range(20)]
    assert [(each.status, each.context) for each in mem.policy("coder").lessons() if each.sources] == [
        ("proven", coding.HERE)
    ] * 2
    assert "uv run pytest" in coding.before(mem.policy("coder"), "pytest -q")

    def tried():
        (lesson,) = (each for each in mem.policy("tried").lessons() if each.experience == LESSON)
        return lesson.uses, lesson.q

    assert tried() == (6, pytest.approx(1 - 0.5 * 0.7**6))
    # The first was rated before, the second had the lesson withheld, and the third was shown it.
    for episode, uses in (("t0", 6), ("t14", 6), ("t15", 7)):
        mem.policy("tried").episode(episode).finish(1)
        assert tried() == (uses, pytest.approx(1 - 0.5 * 0.7**uses))


def assert_chats_are_known(shop):
    assert shop.configure().success == 0.5
    shop.record_chat(CAREFUL, episode="c0")
    assert [step.final_reward for step in shop.episode("c0").steps()] == [None, None, 1]

    (set_aside,) = shop.find_episodes(text="zanzibar").episodes
    assert (set_aside.id, actions(shop.episode("reused"))) == ("reused~e857f1", ["send_voucher", "respond"])
    assert LONG_RESULT in [line.text for line in shop.transcript(set_aside.id).lines]
    shop.forget(episodes=["reused"])
    assert shop.find_episodes(text="zanzibar").total == 0

    with pytest.raises(ConflictError):
        shop.record_chat(PRIVATE, episode="private")
    assert shop.unforget("private") and actions(shop.record_chat(PRIVATE, episode="private")) == ["respond"]


def test_a_store_opens_whole(config):
    if config.arango:
        load_dump(config.arango, json.loads(sample("arango.json.gz")))
    else:
        config.path.write_bytes(sample("store.db.gz"))
    with AgentMemory(config, LetterEmbedder()) as mem:
        assert_whole(mem)


def test_the_export_opens_whole(config):
    with AgentMemory(config, LetterEmbedder()) as mem:
        import_file(mem, FOLDER / "export.jsonl.gz")
        assert_whole(mem)


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_installed_hooks_store_a_session_that_was_cut_off_and_can_be_taken_out(
    name, tmp_path, monkeypatch, capsys
):
    files, place = json.loads(sample("hooks.json.gz")), Place(tmp_path.resolve() / "sessions.db", "work")
    for variable in ("GRAPHMEM_HOME", PROGRAMS[name].variable):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setattr(embedder, "load_model", lambda name: LetterEmbedder())
    for path, text in files["session"].items():
        (file := place.sessions / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    PROGRAMS[name].settings.write_text(files["settings"][name])

    installed = json.loads(files["settings"][name])["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
    words = [str(place.store) if word == "/srv/sessions.db" else word for word in shlex.split(installed)]
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "new", "cwd": PROJECT, "prompt": "Go on"}
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(event).encode())))
    command.run(words[words.index("hook") + 1 :])
    assert ("Never use pip here." in capsys.readouterr().out, mishaps.recent()) == (True, [])
    with AgentMemory(MemoryConfig(path=place.store), LetterEmbedder()) as mem:
        assert actions(mem.policy("work").episode("cut off")) == ["Bash"]
    assert settings.removing(PROGRAMS[name]).after is None
