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


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Диск заполнен", "cp1251"),
        ("Ο δίσκος γέμισε", "cp1253"),
        ("磁盘已满", "gb18030"),
        ("ディスクがいっぱい", "shift_jis"),
        ("디스크 가득 참", "euc_kr"),
        ("Dysk jest pełny i wolny", "cp1250"),
    ],
)
def test_another_encoding_is_asked_for_and_not_misread_as_western(text, encoding):
    log = f"{START}{text},a,1\n".encode(encoding)
    with pytest.raises(InvalidInputError, match="--encoding"):
        read(log)
    assert read(log, encoding=encoding)[0].state == text


def test_one_stray_byte_does_not_garble_a_file_of_utf8():
    with pytest.raises(InvalidInputError, match="not valid UTF-8"):
        read((START + "Größe ändern,a,1\n" * 30).encode() + b"caf\xe9,a,1\n")


@pytest.mark.parametrize(
    "text",
    [
        "«\xa0été\xa0»",
        "„Gruß“ für 5 m³",
        "¿Qué acción?",
        "informação",
        "jäääär",
        "þýðir",
        "£5 ——— ……",
        "naïve",
    ],
)
def test_western_text_is_read_with_no_option(text):
    assert read(f"{START}{text},a,1\n".encode("cp1252"))[0].state == text
