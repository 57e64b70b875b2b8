import json
from pathlib import Path

import pytest

from tests.support.chats import CAREFUL, HASTY
from tests.support.logs import json_lines


@pytest.fixture
def shop(cli):
    runs = [
        {"messages": c, "reward": r, "model": f"m{r}\x1b[31m", "n": n}
        for n in range(12)
        for c, r in [(CAREFUL, 1), (HASTY, 0)]
    ]
    Path("log.jsonl").write_text(json_lines(runs))
    assert cli("import", "log.jsonl", "--no-analyze").code == 0
    return lambda *options: cli("report", *options)


def test_the_report_comes_as_text_as_json_and_as_a_page(shop):
    shown = shop("--by", "model").out
    assert (
        "24 episodes, all rated" in shown and "1. Calling `send_voucher`" in shown and "associations" in shown
    )
    assert "m1\\x1b[31m" in shown and "\x1b" not in shown
    found = shop("--json", "--since", "2d", "--until", "2999/01/31", "--context", json.dumps({"n": 3})).json
    assert (found["episodes"], found["mean_reward"], found["lift"]) == (2, 0.5, None)
    assert shop("--html", "r.html").out == "" and "send_voucher" in Path("r.html").read_text()


def test_a_wrong_option_is_named_and_no_other_file_is_overwritten(shop):
    before = Path("log.jsonl").read_text()
    for option, value in [
        ("--since", "01/02/2026"),
        ("--context", "a=b"),
        ("--html", "log.jsonl"),
        ("--policy", "x"),
    ]:
        result = shop(option, value)
        assert result.code == 1 and option in result.err
    assert "cannot be written" in shop("--html", "missing/r.html").err
    assert Path("log.jsonl").read_text() == before
