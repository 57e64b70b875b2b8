"""What ArangoDB's manual asks of a client, and an imitation would let pass."""

import json
import re
from pathlib import Path

import pytest

from graphmem.store.arango import transport
from graphmem.store.arango.saved_queries import SAVED_QUERIES
from tests.support.chats import CAREFUL, store

# They run on coordinators only, which costs a query the OneShard optimisation.
ON_COORDINATORS = re.compile(
    r"\b(APPLY|CALL|COLLECTION_COUNT|COLLECTIONS|CURRENT_DATABASE|CURRENT_USER|FULLTEXT|NEAR|SCHEMA_\w+|V8|VERSION"
    r"|WITHIN\w*)\("
)


@pytest.fixture
def queries(monkeypatch):
    sent, send = [], transport._SendOnce.send_request

    def noting(self, session, method, url, headers=None, params=None, data=None, auth=None):
        if url.endswith("/_api/cursor"):
            sent.append(json.loads(data))
        return send(self, session, method, url, headers, params, data, auth)

    monkeypatch.setattr(transport._SendOnce, "send_request", noting)
    return sent


def test_no_query_lifts_the_memory_limit_leaves_its_shard_or_holds_a_users_text(queries, policy):
    store(policy, (CAREFUL, 1))
    policy.best_action("a lamp, broken")
    policy.publish()
    policy.forget(episodes=["chat-0"])
    assert len(queries) > 10
    assert not any("memoryLimit" in sent or "memoryLimit" in sent.get("options", {}) for sent in queries)
    texts = [sent["query"] for sent in queries] + [saved["value"] for saved in SAVED_QUERIES]
    assert [text for text in texts if ON_COORDINATORS.search(text) or "lamp" in text] == []


def test_the_compose_file_keeps_texts_out_of_both_lists_of_queries():
    compose = (Path(__file__).parents[3] / "docker-compose.yml").read_text()
    assert (
        "--query.tracking-with-bindvars=false" in compose and "--server.aql-query-recording=false" in compose
    )
