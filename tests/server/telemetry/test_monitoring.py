import gzip
import json
import logging
import queue
import threading
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from graphmem import AgentMemory, Step, StoreUnavailableError
from graphmem.analysis import runner
from graphmem.config import store_file
from graphmem.server.config import ServerConfig
from graphmem.server.http.runner import open_memory
from graphmem.server.reanalysis import Reanalysis
from graphmem.server.stores import OneStore
from graphmem.server.telemetry import journal
from graphmem.server.telemetry.journal import JsonFormatter
from tests.server.clients import RECORD_STEPS, RUNBOOK, Client
from tests.server.tenancy import bearer, in_files, serving_tenants
from tests.support.chats import record_all
from tests.support.embedders import WordEmbedder
from tests.support.internals import core_of
from tests.support.lessons import parting
from tests.support.standin import StandIn

ASK = '{ bestAction(state: "disk is full") { action } }'


@pytest.fixture
def log(caplog):
    """Gives the lines so far."""
    caplog.set_level(logging.INFO, "graphmem.server")
    return lambda: [
        json.loads(JsonFormatter().format(r)) for r in caplog.records if r.name == "graphmem.server"
    ]


def raising(error):
    def fail(*arguments, **options):
        raise error

    return fail


def test_metrics_count_requests_errors_work_and_sizes_without_users_texts(api):
    api(RECORD_STEPS, steps=[{"state": "private", "action": "private"}])
    api('query private { private: bestAction(state: "private") { action } }')
    api.post('{ bestAction(state: "", policy: "private") { action } }')
    api.http.get("/private")
    text = api.http.get("/metrics").text
    figures = {
        (sample.name.removeprefix("graphmem_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert "private" not in text
    assert figures["requests_total", "/graphql", "200"] == 3
    assert figures["requests_total", "other", "404"] == figures["errors_total", "INVALID_INPUT"] == 1
    assert figures["request_seconds_count", "bestAction"] == 2
    assert figures["policies",] == figures["nodes_written",] == figures["backup_seconds_count",] == 1
    assert min(figures["embedding_seconds_count",], figures["cached_bytes",]) > 0


def test_a_bug_is_logged_under_the_requests_id_and_nobody_is_shown_its_text(serving, mem, log, monkeypatch):
    monkeypatch.setattr(core_of(mem), "snapshot", raising(KeyError("private")))
    reply = serving(token="private").post(
        '{ bestAction(state: "private", policy: "private") { action } }',
        {"authorization": "Bearer private", "x-request-id": "private"},
    )
    assert reply.json()["errors"][0]["extensions"] == {"code": "INTERNAL_ERROR"}
    failure, request = log()
    assert failure["request_id"] == request["request_id"] == reply.headers["x-request-id"]
    assert (failure["error"], request["fields"], request["codes"]) == (
        "KeyError",
        ["bestAction"],
        ["INTERNAL_ERROR"],
    )
    assert "private" not in reply.text + json.dumps(log())


def test_a_callers_request_id_is_kept(api):
    id = "0af76519-16cd-43dd-8448-eb211c80319c"
    assert api.post(ASK, {"x-request-id": id}).headers["x-request-id"] == id


def test_a_store_error_names_the_cause_and_not_the_place(api, config, mem, monkeypatch):
    error = StoreUnavailableError(
        f"The store at {config.arango.url if config.arango else store_file(config)} is locked."
    )
    monkeypatch.setattr(core_of(mem), "snapshot", raising(error))
    assert api.error(ASK) == {"code": "STORE_UNAVAILABLE", "message": "The store is locked."}


def test_a_server_with_another_model_than_its_stores_is_alive_but_not_ready(config, policy, log):
    policy.record_steps(RUNBOOK)
    with AgentMemory(config, WordEmbedder(salt=1)) as other, Client.of(other) as api:
        ready = api.http.get("/readyz")
        assert (ready.status_code, ready.json()["code"]) == (503, "EMBEDDER_MISMATCH")
        assert api.http.get("/healthz").status_code == 200
    (cure,) = [line["message"] for line in log() if line["event"] == "not_ready"]
    assert "graphmem reembed" in cure


def test_a_server_stopped_while_its_model_loads_logs_no_failure(config, log):
    stopped, checking = threading.Event(), queue.SimpleQueue()

    class SlowEmbedder(WordEmbedder):
        def embed_batch(self, texts):
            checking.put(threading.current_thread())
            stopped.wait()
            return super().embed_batch(texts)

    with AgentMemory(config, SlowEmbedder()) as mem, Client.of(mem):
        check = checking.get(timeout=30)
    stopped.set()
    check.join(timeout=30)
    assert log() == []


def test_the_service_recovers_when_arangodb_comes_back():
    with (
        StandIn() as server,
        server.database() as config,
        AgentMemory(config, WordEmbedder()) as mem,
        Client.of(mem) as api,
    ):
        mem.policy().record_steps(RUNBOOK)
        assert api(ASK) == {"action": "rotate logs"}
        server.stop()
        error = api.error(ASK)
        assert error["code"] == "STORE_UNAVAILABLE"
        assert str(server.port) not in error["message"]
        assert [api.http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
        assert "graphmem_store_up 0" in api.http.get("/metrics").text
        server.start()
        # The stand-in keeps nothing, so this puts back what a real server would have kept.
        with AgentMemory(config, WordEmbedder()) as other:
            other.policy().record_steps(RUNBOOK)
        assert api.http.get("/readyz").status_code == 200
        api(RECORD_STEPS, steps=[{"state": "disk is full", "action": "add a disk", "reward": 50}])
        assert api(ASK) == {"action": "add a disk"}


def steps(start, count):
    return [
        Step(f"state {i}", f"action {i % 3}", i % 2, episode=f"e{i // 2}", context={"task": i // 4})
        for i in range(start, start + count)
    ]


def test_an_analysis_is_repeated_once_its_policy_has_grown_by_a_quarter(mem, policy):
    policy.record_steps(steps(0, 200))
    mem.experience.write("an intent", "a lesson")
    policy.analyze(group_by="task")
    background = Reanalysis(OneStore(mem, ServerConfig()))
    policy.record_steps(steps(200, 20))
    background.run_once()
    assert policy.analysis().steps == 200
    policy.record_steps(steps(220, 40))
    background.run_once()
    assert (policy.analysis().steps, policy.analysis().group_by) == (260, "task")
    for episode in policy.episodes(limit=1000):
        episode.delete()
    mem.record_reward("a", "b", 1)
    background.run_once()
    assert (policy.analysis().steps, policy.analysis().group_by) == (1, None)


def test_a_server_learns_lessons_by_itself_once(mem, policy, log):
    record_all(policy, parting())
    background = Reanalysis(OneStore(mem, ServerConfig()))
    background.run_once()
    background.run_once()
    assert len(policy.lessons()) == 1
    assert [line["lessons"] for line in log() if line["event"] == "learning"] == [1]


def test_a_failing_analysis_stops_no_other_and_waits_for_a_change(mem, log, monkeypatch):
    for name in "ab":
        mem.record_reward("a", "b", 1, policy=name)
    monkeypatch.setattr(runner, "is_due", raising(ValueError("private")))
    background = Reanalysis(OneStore(mem, ServerConfig()))
    background.run_once()
    background.run_once()
    assert [line["event"] for line in log()] == ["analysis_failed"] * 2
    mem.record_reward("a", "b", 1, policy="a")
    background.run_once()
    assert len(log()) == 3


@pytest.mark.parametrize("has_tenants", [False, True])
def test_the_upgrade_of_a_served_store_is_logged(tmp_path, log, monkeypatch, has_tenants):
    released = Path(__file__).parents[2] / "samples/release_2/store.db.gz"
    (tenant,) = in_files(tmp_path, "acme")
    tenant.store.path.write_bytes(gzip.decompress(released.read_bytes()))
    if has_tenants:
        with serving_tenants([tenant]) as (client, _):
            client.post("{ policies { name } }", bearer("acme"))
    else:
        monkeypatch.setattr(journal, "write_to_stderr", lambda: None)  # It would take the log from `caplog`.
        open_memory(tenant.store).close()
    lines = [line for line in log() if line["event"] == "progress"]
    assert "Upgrading" in lines[0]["stage"] and lines[-1]["share"] == 1
    assert {line.get("tenant") for line in lines} == {"acme" if has_tenants else None}


def test_progress_is_logged_once_for_each_tenth(log):
    progress = journal.ProgressLog()
    for done in range(1001):
        progress("Embedding", done / 1000)
    assert [line["share"] for line in log()] == [tenth / 10 for tenth in range(11)]
