"""What the second release stored opens whole. To make these pass, change the code and never the samples."""

import gzip
import json

import pytest

from graphmem import AgentMemory, diagnose, import_file
from tests.samples.format_1.make import LetterEmbedder
from tests.samples.release_2.make import FOLDER, REQUEST, chat
from tests.support import spans
from tests.support.stores import driver, load_dump


@pytest.fixture
def sample(config):
    if config.arango:
        load_dump(config.arango, json.loads(gzip.decompress((FOLDER / "arango.json.gz").read_bytes())))
    else:
        config.path.write_bytes(gzip.decompress((FOLDER / "store.db.gz").read_bytes()))
    with AgentMemory(config, LetterEmbedder()) as mem:
        yield mem


def assert_whole(mem):
    shop, tickets = mem.policy("shop"), mem.policy("tickets")
    totals = {name: mem.policy(name).statistics().total for name in mem.policies()}
    assert totals == {"experience": 1, "shop": 37, "tickets": 200, "traces": 1}
    assert [found for found in diagnose(mem.config, LetterEmbedder()) if found.status == "failure"] == []
    assert (shop.configure().examples, shop.analysis().outdated) == ("full", False)
    lift = shop.report().lift
    assert lift.advised.episodes + lift.held_out.episodes == 12
    assert [error.count for error in shop.report().errors] == [13]
    assert len(tickets.situations()) == 2 and tickets.best_action("o" * 8).action == "o"

    shop.record_chat(chat("refund"), episode="c0")
    assert [step.final_reward for step in shop.episode("c0").steps()] == [None, None, 1]
    assert "`refund`" in shop.advise(chat("refund")[:3], episode="new")
    assert shop.best_action(messages=REQUEST).action == "find_order"


def test_a_store_opens_whole_with_its_notes_of_lessons_and_traces(sample):
    assert_whole(sample)
    sample.policy("shop").episode("unrated").finish(1)
    assert sample.experience.retrieve("My lamp came broken")[0].uses == 1
    sample.record_traces(spans.request(spans.traced(chat("refund"))), policy="traces")
    assert [(each.id, len(each.steps())) for each in sample.policy("traces").episodes()] == [("traced", 3)]


def test_its_published_graphs_go_with_an_erasure(sample):
    if not sample.config.arango:
        pytest.skip("Only ArangoDB has them")
    with driver(sample.config.arango) as db:
        assert db.collection("store_meta").get("format")["version"] >= 3
        assert db.collection("situation_nodes").count() and db.collection("map_nodes").count()
        for policy, episode in (("shop", "c0"), ("tickets", "0")):
            sample.policy(policy).episode(episode).delete()
        assert db.collection("situation_nodes").count() == db.collection("map_nodes").count() == 0


def test_the_export_opens_whole(config):
    with AgentMemory(config, LetterEmbedder()) as mem:
        import_file(mem, FOLDER / "export.jsonl.gz")
        assert_whole(mem)
