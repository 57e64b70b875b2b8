import pytest

from graphmem.chats.actions import Deed
from graphmem.chats.chat import Turn
from graphmem.chats.credentials import Credentials
from graphmem.chats.masks import Mask
from graphmem.chats.parts import Call


def mask(words="", own=""):
    return Mask(credentials=Credentials(), allows=set(words.split()).__contains__, own=own)


@pytest.mark.parametrize(
    "text", ["mia_li", "mia@li.com", "1990-04-05", "04/05/1990", "1990 04 05", "mia-li", "🤰", "李美", "मिया"]
)
def test_a_private_word_is_not_put_together_from_allowed_parts(text):
    assert mask("to mia li com 1990 04 05 李 美 म य").text(f"To {text}!") == "To …!"


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("cd okafor && git push --force origin | tee -a okafor.log", "cd … && git push --force … | tee -a …"),
        ("python -m pytest --user=okafor", "python -m pytest --user=…"),
        ("find okafor -mtime +7 -exec rm {} +", "find … -mtime +… -exec rm {} +"),
        ("bash -lc 'sudo -u okafor ls'", "… -… 'sudo -u …'"),
        ("kubectl -n okafor get pods", "kubectl -n …"),
        ("echo 'a; okafor --okafor' # okafor", "echo '…; … --…' # …"),
        ("cat <<EOF\nokafor is ill\nEOF", "cat <<…\n…\n…"),
        ("psql -Uokafor", "psql -…"),
        ("okafor = 5", "… = …"),
    ],
)
def test_of_a_command_only_programs_and_options_are_names(command, shown):
    turn = Turn((Call("bash", {"command": command}),))
    assert mask().command(command) == shown
    assert "okafor" not in str(mask().deed(Deed.of(turn), turn))


def test_arguments_keep_their_names_but_a_deeper_key_is_a_word_like_any_other():
    arguments = {"cabin": "economy", "seats": {"okafor": 2, "adults": 2}, "paid": True, "ann@example.com": 7}
    assert mask("economy adults 2").arguments(arguments, "book") == {
        "cabin": "economy",
        "seats": {"…": 2, "adults": 2},
        "paid": True,
        "…": "…",
    }


def test_a_sentence_in_an_argument_is_shown_only_to_one_who_has_it_already():
    sentence = "Your flight has been cancelled"
    assert mask(sentence.lower()).arguments({"text": sentence}, "send") == {"text": "…"}
    assert mask(sentence.lower(), sentence.lower()).arguments({"text": sentence}, "send") == {
        "text": sentence
    }
