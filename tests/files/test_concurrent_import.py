import json

from graphmem import import_file
from tests.support.chats import CAREFUL
from tests.support.internals import core_of


def test_an_import_goes_on_when_another_writer_extends_a_chat_that_it_reads(mem, tmp_path, monkeypatch):
    (file := tmp_path / "chats.jsonl").write_text(json.dumps({"id": "a", "messages": CAREFUL}))
    mem.policy().record_chat(CAREFUL[:2], episode="a")
    store = core_of(mem).store
    read = store.turns

    def after_a_write(*arguments, **keywords):
        monkeypatch.setattr(store, "turns", read)
        mem.policy().record_chat(CAREFUL[:4], episode="a")
        return read(*arguments, **keywords)

    monkeypatch.setattr(store, "turns", after_a_write)
    import_file(mem, file, analyze=False)
    turns = sum(message["role"] == "assistant" for message in CAREFUL)
    assert [len(each.steps()) for each in mem.policy().episodes()] == [turns]
