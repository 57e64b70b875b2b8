import pytest

from graphmem import InvalidInputError
from graphmem.files.containers import source
from tests.support.logs import read

START = "state,action,reward\n"


@pytest.mark.parametrize("edge", [200_000, 300_000])
@pytest.mark.parametrize("text", ["équipe café", "€5", "👍"])
@pytest.mark.parametrize("before", [0, 1, 2, 3])
def test_utf8_stays_utf8_wherever_its_first_accent_lies(monkeypatch, edge, text, before):
    monkeypatch.setattr(source, "_DETECTED_FROM", 300_000)
    state = "x" * (edge - before - len(START)) + text
    assert read(f"{START}{state},a,1\n")[0].state == state


def test_an_encoding_that_shows_too_late_is_asked_for_and_not_misread(monkeypatch):
    monkeypatch.setattr(source, "_DETECTED_FROM", 100)
    log = f"{START}{'x' * 200}é,a,1\n".encode("cp1252")
    with pytest.raises(InvalidInputError, match="--encoding, such as cp1252"):
        read(log)
    assert read(log, encoding="cp1252")[0].state.endswith("xé")
