import pytest

from graphmem.models.negation import affirmed, denied, forbidden


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("No, please do not cancel my reservation", {"cancel"}),
        ("Don’t cancel it", {"cancel"}),
        ("dont cancel", {"cancel"}),
        ("I do not want you to cancel", {"cancel"}),
        ("The parcel has NOT yet arrived", {"arrived"}),
        ("It is no longer covered", {"covered"}),
        ("Book it without insurance", {"insurance"}),
        ("I cannot log in", {"can"}),
        ("No parcel has arrived", {"arrived"}),
        ("No, cancel it", set()),
        ("No thanks", set()),
        ("Cancel the first, but do not cancel the second", set()),
        ("A knot is nothing", set()),
    ],
)
def test_it_finds_the_word_that_a_text_denies(text, words):
    assert denied(text) == words
    assert words.isdisjoint(affirmed(text))


def test_a_complaint_forbids_nothing():
    assert forbidden("You did not refund me, and I can't cancel") == set()
    assert forbidden("There is no need to refund me, and never cancel") == {"refund", "cancel"}
