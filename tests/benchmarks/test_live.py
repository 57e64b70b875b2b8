import json
import random
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from benchmarks.live.agents import Answers, Endpoint
from benchmarks.live.arms import ARMS
from benchmarks.live.greenhouse import GREENHOUSE
from benchmarks.live.oncall import ONCALL
from benchmarks.live.play import Played, play
from benchmarks.live.results import tasks_until_dropped
from benchmarks.live.texts import advised_call
from benchmarks.live.world import Call
from tests.support.embedders import WordEmbedder


@pytest.mark.parametrize("world", [ONCALL, GREENHOUSE], ids=lambda world: world.name)
def test_every_task_is_solved_by_its_two_to_four_calls_and_by_no_other_ending(world):
    for task, twin in zip(world.tasks(0, 150), world.tasks(0, 150), strict=True):
        calls = [*map(Call, filter(None, [task.kind.look])), *task.solution]
        assert 2 <= len(calls) <= 4
        assert not any(task.run(call).startswith("Error") for call in calls)
        assert task.is_solved
        wrong = next(
            Call(t.name) for t in world.tools if t.role == "ending" and t.calls != calls[-1:] and not t.values
        )
        for call in [*calls[:-1], wrong]:
            twin.run(call)
        assert not twin.is_solved


def test_one_rule_changes_halfway_in_one_world():
    def changed(world):
        tasks = enumerate(world.tasks(0, 150))
        return [number for number, task in tasks if task.solution != task.case.calls(is_changed=False)]

    assert min(changed(ONCALL)) >= 75
    assert changed(GREENHOUSE) == []


def test_a_warning_is_not_read_as_advice_to_call():
    assert advised_call(ONCALL, "- Avoid `undo_release`: it failed in 3 of 3 like runs.") == []
    told = '- Call `restart_service` with {"mode": "hard"} now, as a guess: `page_owner` failed.'
    assert advised_call(ONCALL, told) == [Call("restart_service", "hard")]


def test_the_old_call_counts_as_advised_until_the_last_task_of_its_kind_on_which_it_was():
    def run(*advised):
        return [Played("errors", "", False, [], [], each) for each in advised]

    assert tasks_until_dropped(run(True, True, None, True, True, None, True, False)) == 3
    assert tasks_until_dropped(run(False, None, True, True)) is None


def test_an_endpoint_is_asked_once_so_that_a_stopped_run_resumes(tmp_path):
    requests = []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(asked := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            tool = random.Random(asked["seed"]).choice(asked["tools"])["function"]
            given = {name: each["enum"][0] for name, each in tool["parameters"]["properties"].items()}
            calls = [{"function": {"name": tool["name"], "arguments": json.dumps(given)}}]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"tool_calls": calls}}]}).encode())

        def log_message(self, *_):
            pass

    def played(count):
        agent = Endpoint(
            f"http://127.0.0.1:{server.server_port}/v1", "model", Answers(tmp_path / "answers.db")
        )
        return list(play(GREENHOUSE, agent, ARMS["three"](GREENHOUSE, WordEmbedder()), 0, count))

    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        first, whole = played(3), played(5)
        server.shutdown()
    assert whole[:3] == first
    assert len(requests) == sum(len(task.turns) for task in whole)
