import json

import pytest

from graphmem.hooks import mishaps
from graphmem.hooks.places import default_store
from tests.hooks.test_command import play, stored


def files(pattern):
    return sorted(default_store().parent.rglob(pattern))


@pytest.mark.parametrize(("pattern", "lines"), [("*.source", 1), ("*.stored", 0)])
def test_a_damaged_file_of_one_session_does_not_stop_the_others(hook, pattern, lines):
    play(hook, "first", "Never use pip here.")
    (file,) = files(pattern)
    file.write_bytes(b"\xf3?")
    assert "Never use pip" in play(hook, "second")[0]
    with stored() as mem:
        assert [len(each.steps()) for each in mem.policy().episodes()] == [3, 3]
    assert [file.name in line for line in mishaps.recent()] == [True] * lines


def test_a_session_that_ends_before_its_first_turn_is_no_mishap(hook, tmp_path):
    line = {"type": "user", "sessionId": "first", "message": {"role": "user", "content": "Add a test"}}
    (transcript := tmp_path / "first.jsonl").write_text(json.dumps(line) + "\n")
    hook("UserPromptSubmit", "first", prompt="Add a test", transcript_path=str(transcript))
    hook("Stop", "first", transcript_path=str(transcript))
    assert files("*.stored") and mishaps.recent() == []


def test_a_session_whose_own_record_is_altered_goes_on_under_its_own_id(hook):
    play(hook, "first", stops=False)
    (file,) = files("*.source")
    file.write_bytes(file.read_bytes().replace(b'"first"', b'"firsu"'))
    hook("Stop", "first", last_assistant_message="Green.")
    with stored() as mem:
        assert [(each.id, len(each.steps())) for each in mem.policy().episodes()] == [("first", 3)]


def test_altered_notes_are_not_said_but_made_again(hook):
    play(hook, "first", "Never use pip here.")
    (file,) = files("*.json")
    file.write_bytes(file.read_bytes().replace(b"pip", b"php"))
    assert "Never use pip" in hook("UserPromptSubmit", prompt="Add a test")


def test_an_altered_line_of_a_journal_is_logged_and_not_learned_from(hook):
    play(hook, "first", stops=False)
    hook("UserPromptSubmit", "first", prompt="Never use pip here.")
    (file,) = files("*.journal")
    file.write_bytes(file.read_bytes().replace(b"pip", b"php"))
    hook("Stop", "first", last_assistant_message="Green.")
    assert hook("UserPromptSubmit", prompt="Add a test") == ""
    assert [file.name in line for line in mishaps.recent()] == [True]


def test_a_session_whose_transcript_is_out_of_reach_is_stored_from_its_events(hook):
    play(hook, "first", "Never use pip here.", transcript_path="x" * 5000)
    assert ("Never use pip" in hook("UserPromptSubmit", prompt="Add a test"), mishaps.recent()) == (True, [])
