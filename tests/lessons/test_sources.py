import json

import pytest

from graphmem import AgentMemory, InvalidInputError, export_file, import_file
from tests.support.chats import REFUND, record_all
from tests.support.embedders import WordEmbedder
from tests.support.files import opened
from tests.support.lessons import learned, parting, shown


def test_a_lesson_is_written_again_without_the_sources_that_are_forgotten(mem, policy):
    lesson = learned(policy)
    mem.experience.feedback([lesson.id], 1)
    assert policy.forget(episodes=["chat-0", "chat-1"], dry_run=True).lessons == 1
    assert len(policy.lessons()[0].sources) == 20
    assert policy.forget(episodes=["chat-0", "chat-1"]).lessons == 1
    (after,) = policy.lessons()
    assert (after.id, after.sources, after.uses) == (lesson.id, lesson.sources[2:], 1)
    assert "9 of 9" in after.experience


@pytest.mark.parametrize(
    "erase",
    [
        lambda policy: policy.forget(episodes=[f"chat-{number}" for number in range(17)]),
        lambda policy: policy.delete_where(context={"desk": 1}),
        lambda policy: [episode.delete() for episode in policy.episodes()],
        lambda policy: policy.delete(),
    ],
    ids=["forget", "delete_where", "each episode", "the policy"],
)
def test_a_lesson_that_too_few_sources_bear_out_is_erased(mem, policy, erase):
    learned(policy, context={"desk": 1})
    erase(policy)
    assert mem.policy("experience").lessons() == mem.experience.retrieve(REFUND["content"]) == []


def test_a_word_leaves_a_lesson_once_too_few_users_have_said_it(policy):
    for number, (chat, rating) in enumerate(parting(pairs=15)):
        policy.record_chat(chat, episode=f"chat-{number}", reward=rating, context={"user": number % 5})
    assert "lamp" in policy.learn()[0].experience
    policy.forget(context={"user": 4})
    (after,) = policy.lessons()
    assert "lamp" not in after.intent + after.experience


def test_forgetting_a_user_erases_their_own_lessons_and_rules_from_the_file(tmp_path):
    with opened(path := tmp_path / "m.db") as mem:
        policy, ann = mem.policy(), {"user": "ann"}
        record_all(policy, parting(pairs=1), context=ann)
        mem.experience.write(REFUND["content"], "Refund maria@example.com first", context=ann)
        kept = mem.experience.write(REFUND["content"], "Be brief.", context={"user": "bob"})
        policy.teach("Call her Zebulona.", context=ann)
        found = policy.forget(context=ann)
        assert (found.lessons, found.rules, policy.lessons(), policy.rules()) == (1, 1, [kept], [])
    assert not any(word in path.read_bytes() for word in (b"maria@", b"Zebulona"))


@pytest.mark.parametrize("only", [None, "experience"])
def test_an_export_carries_lessons_with_their_trials_even_without_their_sources(mem, policy, tmp_path, only):
    learned(policy)
    for number in range(8):
        shown(policy, f"try-{number}", lessons="experience")
        policy.record_chat(parting()[number][0], episode=f"try-{number}", reward=1 - number % 2)
    (lesson,) = policy.lessons()
    export_file(mem, file := tmp_path / "all.jsonl", policy=only)
    with opened(tmp_path / "copy.db") as copy:
        import_file(copy, file)
        assert lesson.lift and copy.policy("experience").lessons() == [lesson]
        assert copy.policy().learn() == []
        if only is None:
            copy.policy().forget(episodes=[each.id for each in copy.policy().episodes()])
            assert copy.policy().lessons() == []
        else:
            assert copy.policy().lessons() == [lesson]


def test_a_lesson_is_found_by_its_requests_after_a_change_of_model(mem, policy, config):
    lesson = learned(policy)
    with AgentMemory(config, WordEmbedder(salt=1)) as other:
        other.reembed()
        assert [each.id for each in other.experience.retrieve(REFUND["content"])] == [lesson.id]


@pytest.mark.parametrize("trial", [{"status": "good"}, {"blocks": [[0, 0.5, [2, 1e308, 0], [2, 0, 0]]]}])
def test_an_export_with_an_impossible_trial_is_refused_by_name(mem, policy, tmp_path, trial):
    learned(policy)
    export_file(mem, file := tmp_path / "all.jsonl", policy="experience")
    lines = list(map(json.loads, file.read_text().splitlines()))
    lines[2]["lesson"]["trial"] |= trial
    file.write_text("\n".join(map(json.dumps, lines)))
    with opened(tmp_path / "copy.db") as copy, pytest.raises(InvalidInputError, match="lesson must be"):
        import_file(copy, file)
