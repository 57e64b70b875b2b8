import itertools

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from graphmem.store.documents import Message
from graphmem.store.terms import Term
from tests.support.batches import said, turn, write

TEXTS = [
    "Pay the_Bill, André!",
    "two cafés near the harbour office",
    "the office of the harbour",
    "x => y OR NOT z* (NEAR) col:umn ^ 100%",
    "東京の天気は晴れ",
    "Ёлка, οδός, हिन्दी, Straße",
    "ship🦄it nul\0byte",
]


def add(store, texts, policy="p"):
    nodes = [turn(f"{policy} {i}", policy) for i in range(len(texts))]
    write(store, policy, inserts=nodes, messages={n.id: some for n, some in zip(nodes, texts, strict=True)})


def test_a_term_finds_words_prefixes_phrases_and_signs_and_is_never_syntax(store):
    add(store, [said(text) for text in TEXTS])
    add(store, [said(text) for text in TEXTS[::-1]], "q")
    expected = {
        Term("BILL"): [0],
        Term("andre"): [0],
        Term("ill"): [],
        Term("cafe"): [1],
        Term("cafe", True): [],
        Term("harb"): [1, 2],
        Term("harbour office", True): [1],
        Term("harbour-off"): [1],
        Term("harb-office"): [],
        Term("OR"): [3],
        Term("pay OR two", True): [],
        Term('pay"OR"two'): [],
        Term("col:umn"): [3],
        Term("(NEAR)"): [1, 3],
        Term("=>"): [3],
        Term("*"): [3],
        Term("%"): [3],
        Term("_"): [0],
        Term('"'): [],
        Term("天気"): [4],
        Term("елка"): [5],
        Term("ΟΔΟΣ"): [5],
        Term("हिन्दी"): [5],
        Term("straße", True): [5],
        Term("it", True): [6],
        Term("🦄"): [6],
        Term("byte"): [6],
    }
    assert {term: sorted(store.turns_with("p", term)) for term in expected} == expected
    assert store.turns_with("nothing", Term("bill")) == []


def test_a_turn_is_found_once_and_a_phrase_lies_within_one_message(store):
    add(store, [[Message(role, f"alpha {role} => omega") for role in ("user", "agent", "result", "error")]])
    for text in ("alpha", "user", "agent", "result", "error", "=>"):
        assert store.turns_with("p", Term(text)) == [0]
    assert store.turns_with("p", Term("omega alpha", True)) == []


@pytest.mark.parametrize("removing", [False, True])
def test_replaced_and_deleted_messages_are_not_found(store, removing):
    add(store, [said("old é й"), said("old"), said("old")])
    gone = store.nodes(["p 2"])["p 2"]
    write(store, messages={"p 0": said("new")}, deletes=[gone], removing=removing)
    assert [store.turns_with("p", Term(text)) for text in ("old", "new", "й")] == [[1], [0], []]


@pytest.mark.slow
def test_a_search_agrees_with_the_term_on_any_text(store):
    letters = st.sampled_from("abAB1 _-\"'*éÉe\u0301ſsµμςσΣßİıiйи²ǅ語が🦄\u093f\u19b0\ue000\n")
    texts = st.text(letters | st.characters(codec="utf-8"), max_size=8)
    policies = map(str, itertools.count())

    @settings(max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))
    @given(st.lists(texts, min_size=1, max_size=8), st.lists(texts, max_size=3))
    def check(stored, others):
        add(store, [said(text) for text in stored], policy := next(policies))
        asked = {*others, *stored, *(text[1:4].swapcase() for text in stored)} - {""}
        for term in itertools.starmap(Term, itertools.product(asked, (False, True))):
            expected = [position for position, text in enumerate(stored) if term.is_in(text)]
            assert sorted(store.turns_with(policy, term)) == expected, term

    check()
