"""Turns get their vectors when a search needs them, and the chat loop never does."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from graphmem import (
    AgentMemory,
    EmbedderError,
    MemoryConfig,
    Step,
    diagnose,
    import_file,
    state_from_messages,
)
from graphmem.models.chats.paraphrases import EMBEDDED_CANDIDATES
from graphmem.replica import turn_vectors
from graphmem.store.protocol import ReadOnlyError
from graphmem.store.sqlite import custody
from tests.samples.format_1.make import LetterEmbedder
from tests.samples.release_2.make import FOLDER, REQUEST
from tests.support.chats import call, reply, result, user
from tests.support.embedders import WordEmbedder

THINGS = ["lamp", "chair", "kettle", "rug", "clock", "mirror"]
SYNONYMS = {"reimburse": "refund", "purchase": "order", "lantern": "lamp", "smashed": "broken"}
PARAPHRASE = user("reimburse purchase lantern smashed")
NEAR_A_TURN = "User: refund order rug broken\nTool result: rug was shipped late indeed"


class Thesaurus(WordEmbedder):
    """It knows a paraphrase that shares no word."""

    def embed_batch(self, texts):
        vectors = super().embed_batch([" ".join(SYNONYMS.get(w, w) for w in t.split()) for t in texts])
        self.texts[len(self.texts) - len(texts) :] = texts
        return vectors

    @property
    def turns(self):
        """The texts of stored turns after a request that it has embedded."""
        return [t for t in self.texts if "Tool result:" in t and "indeed" not in t and "lantern" not in t]


def chat(thing):
    found = [call(f"find_{thing}"), result(f"{thing} was shipped late")]
    return [user(f"refund order {thing} broken"), *found, call(f"repay_{thing}"), result("paid"), reply()]


def fill(mem, policy="default"):
    for number, thing in enumerate(THINGS):
        mem.policy(policy).record_chat(chat(thing), episode=thing, reward=float(number != 1))


@pytest.fixture
def embedder():
    return Thesaurus()


@pytest.fixture
def told():
    return []


@pytest.fixture
def mem(config, embedder, told, monkeypatch):
    monkeypatch.setattr(turn_vectors, "TURNS_PER_PIECE", 4)
    with AgentMemory(config, embedder, progress=lambda *news: told.append(news)) as mem:
        fill(mem)
        told.clear()
        yield mem


def refuse_vectors(mem):
    return mock.patch.object(mem._core.store, "add_vectors", side_effect=ReadOnlyError("It is read-only."))


SEARCHES = {
    "search": lambda mem: mem.reward.search(f"{NEAR_A_TURN}\nrepay_rug", policy="default")[0].action,
    "search all policies": lambda mem: mem.reward.search(f"{NEAR_A_TURN}\nrepay_rug")[0].action,
    "get_best_action": lambda mem: mem.reward.get_best_action(NEAR_A_TURN, top_k=1)[0],
    "another policy's": lambda mem: mem.reward.get_best_action(NEAR_A_TURN, "empty", top_k=1)[0],
    "successors": lambda mem: mem.policy().successors(NEAR_A_TURN)[0].action,
    "horizon": lambda mem: max(mem.policy().rank_actions(NEAR_A_TURN, horizon=2), key=nearness).action,
}


def nearness(advice):
    return advice.similarity


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_embeds_the_turns_once_and_tells_its_progress(mem, embedder, told, name):
    assert not embedder.turns
    assert SEARCHES[name](mem) == "repay_rug"
    stages, shares = zip(*told, strict=True)
    assert set(stages) == {"Embedding turns"}
    assert len(shares) > 2
    assert list(shares) == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 1)
    assert len(embedder.turns) == len(set(embedder.turns)) == 2 * len(THINGS)

    told.clear()
    with mock.patch.object(mem._core.store, "turns_without_vectors", side_effect=AssertionError):
        assert SEARCHES[name](mem) == "repay_rug"
    assert not told


@pytest.mark.parametrize("name", SEARCHES)
def test_a_store_that_may_only_be_read_gives_the_same_answer_and_is_embedded_once(mem, embedder, name):
    with refuse_vectors(mem):
        assert SEARCHES[name](mem) == "repay_rug"
        mem.policy().configure(discount=0.9)
        assert SEARCHES[name](mem) == "repay_rug"
    assert len(embedder.turns) == 2 * len(THINGS)


def test_a_read_only_file_is_searched_whole_and_stays_as_it_is(tmp_path, monkeypatch):
    config = MemoryConfig(path=tmp_path / "chats.db")
    with AgentMemory(config, Thesaurus()) as writer:
        fill(writer)
    before = config.path.read_bytes()
    # Permissions do not bind root, so the check of them is replaced.
    monkeypatch.setattr(custody, "is_writable", lambda file: file != config.path.resolve())
    with AgentMemory(config, Thesaurus()) as reader:
        assert {search(reader) for search in SEARCHES.values()} == {"repay_rug"}
    assert config.path.read_bytes() == before


def test_vectors_held_in_the_process_rank_as_stored_ones_and_go_with_their_chat(mem, config):
    def found(memory):
        return [(node.id, node.score) for node in memory.reward.search(NEAR_A_TURN, 7)]

    with refuse_vectors(mem):
        held = found(mem)
        assert mem.reward.search(NEAR_A_TURN)[0].episode == "rug"
        mem.policy().episode("rug").delete()
        after = found(mem)
    with AgentMemory(config, Thesaurus()) as writer:
        assert found(writer) == after != held
    assert len(after) == 7


def test_the_next_process_finds_what_an_interrupted_search_stored(mem, config):
    def interrupt(stage, share):
        if share > 0.4:
            raise KeyboardInterrupt

    first, second = Thesaurus(), Thesaurus()
    with AgentMemory(config, first, progress=interrupt) as memory, pytest.raises(KeyboardInterrupt):
        memory.reward.search("late")
    with AgentMemory(config, second) as memory:
        memory.reward.search("late")
    assert first.turns
    assert second.turns
    assert len(first.turns + second.turns) == len({*first.turns, *second.turns}) == 2 * len(THINGS)


def test_a_search_whose_embedder_failed_can_be_repeated(mem, embedder):
    with mock.patch.object(embedder, "embed_batch", side_effect=OSError), pytest.raises(EmbedderError):
        SEARCHES["search"](mem)
    assert SEARCHES["search"](mem) == "repay_rug"


def test_threads_that_search_at_once_embed_each_turn_once(mem, embedder):
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda _: SEARCHES["search"](mem), range(6))) == {"repay_rug"}
    assert len(embedder.turns) == 2 * len(THINGS)


def test_a_search_finds_the_turns_that_came_or_changed_since_the_last(mem):
    policy, opening = mem.policy(), [user("where is it"), call("track"), result("lost")]
    policy.record_chat([*opening, call("reship")], episode="open")
    fill(mem, "other")
    policy.record_chat(chat("vase"), episode="vase", reward=1)
    assert mem.reward.search("vase was shipped late repay_vase")[0].action == "repay_vase"
    policy.record_chat([*opening, call("escalate")], episode="open")
    assert mem.reward.search("where is it lost escalate")[0].action == "escalate"


def test_a_planners_questions_never_look_for_turns(config):
    with AgentMemory(config, WordEmbedder()) as mem:
        mem.policy().record_steps([Step("the door is shut", "open it", 1, terminated=True)])
        with mock.patch.object(mem._core.turn_vectors, "complete", side_effect=AssertionError):
            assert mem.policy().best_action("the door is shut again").action == "open it"


def chat_loop(policy):
    """The answers of every call that an agent or a reviewer of chats makes."""
    unheard_of = [call("find_lamp"), result("zzz indeed")]
    asked = [[PARAPHRASE], [PARAPHRASE, *unheard_of], chat("rug")[:1], [*chat("rug")[:1], *unheard_of]]
    asked += [[*chat("rug")[:2], result("rug was shipped late indeed")], [user("qqq indeed")]]
    answers = [policy.rank_actions(messages=messages) for messages in asked]
    answers += [policy.rank_actions(state_from_messages(messages)) for messages in asked]
    answers += [policy.explain(messages=messages) for messages in asked]
    answers += [policy.advise(messages, episode="asker") for messages in asked[::2]]
    policy.episode("asker").delete()
    answers += [policy.judge(chat("rug")), policy.map(), policy.transcript("rug")]
    return [*answers, policy.find_episodes(), policy.report().habits]


@pytest.mark.parametrize("is_mixed", [False, True])
@pytest.mark.parametrize("min_similarity", [None, 0.8])
def test_the_chat_loop_answers_alike_whichever_turns_have_vectors(mem, told, min_similarity, is_mixed):
    policy = mem.policy()
    if min_similarity:
        policy.configure(min_similarity=min_similarity)
    if is_mixed:
        policy.record_steps([Step("qqq indeed", "shrug", 1, terminated=True)])
    before = chat_loop(policy)
    assert not told
    assert [before[0][0].action, before[4][0].action] == ["find_lamp", "repay_rug"]
    mem.reward.search("late")
    mem.reward.get_best_action("late")
    assert told
    assert chat_loop(policy) == before


@pytest.mark.parametrize("min_similarity", [0.3, 0.8])
def test_an_upgraded_store_with_all_its_vectors_advises_as_its_export_does(tmp_path, min_similarity):
    def answers(mem):
        shop, request = mem.policy("shop"), user(REQUEST[0]["content"].replace(" ", ""))
        shop.configure(min_similarity=min_similarity)
        asked = [request], [request, call("find_order"), result("zzz")]
        return [
            [(each.action, round(each.score, 4)) for each in shop.rank_actions(messages=m)] for m in asked
        ]

    (tmp_path / "old.db").write_bytes(gzip.decompress((FOLDER / "store.db.gz").read_bytes()))
    with (
        AgentMemory(MemoryConfig(path=tmp_path / "old.db"), LetterEmbedder()) as old,
        AgentMemory(MemoryConfig(path=tmp_path / "new.db"), LetterEmbedder()) as new,
    ):
        import_file(new, FOLDER / "export.jsonl.gz", analyze=False)
        assert not old._core.store.turns_without_vectors("shop", "state", limit=1)
        assert new._core.store.turns_without_vectors("shop", "state", limit=1)
        assert answers(old) == answers(new)
        assert answers(old)[0]


def test_a_paraphrased_request_gets_advice_before_and_after_a_result(mem, embedder):
    policy, later = mem.policy(), [PARAPHRASE, call("find_lamp"), result("zzz indeed")]
    assert "find_lamp" in policy.advise([PARAPHRASE], episode="new")
    assert policy.best_action(messages=later).action == "repay_lamp"
    assert not embedder.turns


def test_a_later_message_in_new_words_is_answered_from_the_chats_with_a_like_request(mem):
    so_far = [PARAPHRASE, call("find_lamp"), result("zzz indeed"), reply("Hm?"), user("xyzzy plugh")]
    assert mem.policy().best_action(messages=so_far).action in ("repay_lamp", "respond")
    assert mem.policy().best_action(messages=[user("qqq"), *so_far[1:]]) is None


def test_a_strict_question_embeds_only_a_few_turns(mem, embedder):
    mem.policy().configure(min_similarity=0.9)
    assert mem.policy().best_action(NEAR_A_TURN).action == "repay_rug"
    assert 0 < len(embedder.turns) <= EMBEDDED_CANDIDATES
    assert mem.policy().best_action("User: refund order rug broken\nTool result: a b c d e indeed") is None


def test_many_turns_with_vectors_do_not_crowd_out_a_request():
    with AgentMemory(MemoryConfig(path=":memory:"), Thesaurus()) as mem:
        turns = [m for n in range(220) for m in (call("look"), result(f"refund order lamp broken {n}"))]
        mem.policy().record_chat([user("hello"), *turns], episode="long", reward=1)
        mem.policy().record_chat([user("refund order a b c d"), call("repay")], episode="short", reward=1)
        mem.reward.get_best_action("late")
        assert mem.policy().best_action(messages=[PARAPHRASE]).action == "repay"


def test_a_turn_that_an_erasure_made_the_first_counts_as_the_request_at_once(mem):
    policy = mem.policy()
    mem.reward.delete(policy.episode("lamp").steps()[0].id)
    before = policy.rank_actions(messages=[PARAPHRASE])
    mem.reward.get_best_action("late")
    assert policy.rank_actions(messages=[PARAPHRASE]) == before
    assert "repay_lamp" in [advice.action for advice in before]


def test_the_doctor_takes_no_missing_vector_of_a_turn_for_damage(mem, config, embedder):
    assert not [each for each in diagnose(config, embedder, repair=True) if each.status == "failure"]
    assert not embedder.turns


def test_reembedding_makes_only_the_vectors_that_a_write_does(mem, config):
    mem.policy().record_chat([reply("Hello"), user("my bill"), call("bill"), result(), reply()], episode="x")
    mem.policy().record_steps([Step("the door is shut", "open it", 1, terminated=True)])
    with AgentMemory(config, other := Thesaurus(salt=1)) as moved:
        assert moved.reembed() == len(THINGS) + 2 + 2
        assert not other.turns
        assert SEARCHES["search"](moved) == "repay_rug"
