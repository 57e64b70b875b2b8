import json
from pathlib import Path

import pytest

from tests.support.chats import CAREFUL, HASTY, actions, reply, store
from tests.support.embedders import WordEmbedder


def piped(chat):
    return {"stdin": json.dumps(chat).encode()}


@pytest.fixture(params=["store", "url"])
def verbs(request, cli, mem, serve, monkeypatch):
    """The command line on `mem`: on its store, or through a server."""
    if request.param == "store":
        monkeypatch.setattr("graphmem.replica.embedder.load_model", lambda name: WordEmbedder())
        return cli
    url = serve(mem, token="secret")
    monkeypatch.setenv("GRAPHMEM_TOKEN", "secret")
    return lambda *arguments, **stdin: cli(*arguments, "--url", url, **stdin)


def test_a_hook_records_ci_rates_and_the_next_run_is_advised_and_judged(verbs, policy):
    for number, (chat, rating) in enumerate([(CAREFUL, "1"), (HASTY, "-1")] * 3):
        assert verbs("record", "--episode", f"pr-{number}", **piped(chat)).out == f"pr-{number}\n"
        if not number:
            assert verbs("judge", "--json", **piped(chat)).json is None
        assert verbs("finish", "--episode", f"pr-{number}", "--reward", rating).code == 0
    assert verbs("explain", **piped(CAREFUL[:1])).out == policy.explain(messages=CAREFUL[:1]) + "\n"
    assert verbs("explain", "User: refund", "--json").json == policy.explain("User: refund")
    assert "Call `refund`" in verbs("record", "--advise", **piped(CAREFUL[:3])).out
    judged = verbs("judge", "--json", **piped(HASTY[:2])).json
    assert judged["value"] < judged["usual"] and judged["similar"][0]["rating"] == -1
    assert "calling `send_voucher`" in verbs("judge", **piped(HASTY[:2])).out
    assert verbs("stats", "--json").json["episodes"] == policy.count_episodes() == 7
    assert verbs("best", "User: refund my order", "--json").code == verbs("plan", "User: refund").code == 0


def test_a_chat_may_come_from_a_file_and_be_rated_at_once(verbs, policy):
    Path("chat.json").write_text(json.dumps(CAREFUL))
    verbs("finish", "--episode", "a", "--reward", "1", "--chat", "chat.json")
    new = verbs("record", "--reward", "0", "--context", '{"repo": "shop"}', "--json", **piped(HASTY)).json
    assert actions(policy.episode("a")) == ["find_order", "refund", "respond"]
    last = policy.episode(new["episode"]).steps()[-1]
    assert (last.final_reward, last.context["repo"]) == (0, "shop")


def test_stored_text_cannot_steer_the_terminal(verbs, policy):
    chat = [CAREFUL[0], reply("\x1b[2J\x9b\u202e")]
    policy.record_chat(chat, episode="a", reward=1, context={"user": "ann"})
    out = verbs("explain", "--context", '{"user": "ann"}', **piped(CAREFUL[:1])).out
    assert "[2J" in out and out.replace("\n", "").isprintable()


def test_bad_input_is_one_line_and_stores_nothing(verbs, policy):
    store(policy, (CAREFUL, 1))
    before = policy.info()
    for cause, arguments, stdin in [
        ("no chat in the input", ["record"], b""),
        ("JSON is broken", ["record"], b'[{"role": "us'),
        ("messages[0].role", ["judge"], b'[{"role": "robot", "content": "hi"}]'),
        ("--context must be", ["record", "--context", "repo=shop"], b"[]"),
        ("Give one of them", ["record", "--advise", "--reward", "1"], b"[]"),
        ("'typo' has no steps", ["finish", "--episode", "typo", "--reward", "1"], b""),
        ("no policy 'typo'", ["explain", "text", "--policy", "typo"], b""),
    ]:
        code, out, err = verbs(*arguments, stdin=stdin)
        assert (code, out, err.count("\n")) == (1, "", 1) and cause in err
    assert policy.info() == before


def test_an_option_beats_the_urls_variable_and_two_places_are_refused(run, monkeypatch):
    monkeypatch.setenv("GRAPHMEM_URL", "not a url")
    assert "GRAPHMEM_URL, must be the address" in run("stats").err
    assert "a.db" in run("stats", "--db", "a.db").err
    assert "not both" in run("stats", "--db", "a.db", "--url", "http://127.0.0.1:1").err
    assert "GRAPHMEM_URL takes no files" in run("import", "absent.csv").err
    monkeypatch.setenv("GRAPHMEM_DB", "a.db")
    assert "GRAPHMEM_URL or GRAPHMEM_DB" in run("stats").err
