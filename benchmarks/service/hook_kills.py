"""The part of `kills` for coding agents: each event is a process, which is killed together with its agent."""

import itertools
import json
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import graphmem
from benchmarks.service.coding import BANNED, CORRECTION, RULE, Machine, commands_of
from benchmarks.service.process import PATIENCE, forked, toy_model

AGENTS = 2


class Agent:
    """Plays sessions. `finished` has the commands of those whose last hook has ended.

    Of the session that was cut off, `told` has the commands that hooks have taken, and `sent` may have one
    more. An agent that `has_transcript` writes each event there first, as Claude Code does.
    """

    def __init__(self, machine, name, *, has_transcript):
        self._machine, self._name, self._has_transcript = machine, name, has_transcript
        self._lock, self._process, self._is_killed = threading.Lock(), None, False
        self.finished, self.session, self.told, self.sent, self.event = {}, None, [], [], None

    def work_until_killed(self, answered):
        for number in itertools.count():
            self.session, self.told, self.sent = f"{self._name}.{number}", [], []
            for event in self._machine.events(self.session, more=[f"ls part-{number}"]):
                if not self._send(event):
                    return
                answered.release()
            self.finished[self.session] = self.told

    def kill(self):
        with self._lock:
            self._is_killed = True
            if self._process:
                self._process.kill()

    def _send(self, event):
        self.event = event["hook_event_name"]
        with self._lock:
            if self._is_killed:
                return False
            if self.event.startswith("PostToolUse"):
                self.sent = [*self.told, event["tool_input"]["command"]]
            if self._has_transcript:
                event |= {"transcript_path": self._transcribe(event)}
                self.told = self.sent
            self._process = forked(self._machine.hook, event)
        if (status := self._process.wait(PATIENCE)) not in (0, -signal.SIGKILL):
            raise RuntimeError(f"The hook of {self.event} ended with the status {status}.")
        if status == 0:
            self.told = self.sent
        return status == 0

    def _transcribe(self, event):
        id = f"toolu_0123456789_{self.session}_{len(self.sent)}"
        call = {"type": "tool_use", "id": id, "name": "Bash", "input": event.get("tool_input")}
        result = {"type": "tool_result", "tool_use_id": id, "content": event.get("error", "ok")}
        ran = [("assistant", [call]), ("user", [result | {"is_error": "error" in event}])]
        messages = {
            "UserPromptSubmit": [("user", event.get("prompt"))],
            "PreToolUse": [],
            "Stop": [("assistant", [{"type": "text", "text": "Green."}])],
        }.get(self.event, ran)
        with (path := self._machine.folder / f"{self.session}.jsonl").open("a") as file:
            for role, content in messages:
                line = {"type": role, "sessionId": self.session, "cwd": event["cwd"]}
                print(json.dumps(line | {"message": {"role": role, "content": content}}), file=file)
        return str(path)


def run(folder, kills, seed=0):
    """Kill two agents and their hooks so many times, and give the figures and the failures."""
    machine, draw, figures, failures, sessions = Machine(folder), random.Random(seed), Counter(), [], {}

    def expect(holds, failure):
        if not holds:
            failures.append(f"After kill {number + 1} of the hooks: {failure}.")

    machine.set_up()
    for number in range(kills):
        agents = [Agent(machine, f"{seed}.{number}.{n}", has_transcript=n == 0) for n in range(AGENTS)]
        with machine.opened() as memory:  # So that the agents' first hooks have notes to write.
            rule = memory.policy().teach(f"Rule {number}.")
        answered = threading.Semaphore(0)
        with ThreadPoolExecutor(AGENTS) as threads:
            working = [threads.submit(agent.work_until_killed, answered) for agent in agents]
            for _ in range(draw.randint(0, 14)):
                answered.acquire(timeout=PATIENCE)
            time.sleep(draw.uniform(0, 0.3))
            for agent in agents:
                agent.kill()
        for each in working:
            each.result()

        with machine.opened() as memory:
            for agent in agents:
                sessions |= agent.finished
                figures.update({"finished sessions": len(agent.finished), f"cut off at {agent.event}": 1})
            lost = [id for id, commands in sessions.items() if commands_of(memory, id) != commands]
            expect(not lost, f"the sessions {lost} are not as they ran")
        machine.hook(machine.event("SessionStart", f"next {number}"))
        said = machine.hook(machine.event("UserPromptSubmit", f"next {number}", prompt="Run the tests."))
        for words in (RULE, rule.text, BANNED, CORRECTION, "`pytest` failed"):
            expect(said.count(words) == 1, f"{words!r} is not once in {said!r}")
        with machine.opened() as memory:
            for agent in agents:
                sessions[agent.session] = stored = commands_of(memory, agent.session)
                expect(stored in (agent.told, agent.sent), f"{agent.session} has {stored}, not {agent.told}")
            occasions = [lesson.intent for lesson in memory.policy().lessons()]
            expect(len(set(occasions)) == len(occasions) >= 2, f"the lessons are for {occasions}")
            memory.policy().drop_rule(rule.id)
        expect(not machine.mishaps, f"the hooks logged {machine.mishaps}")
    with toy_model():
        broken = [found for found in graphmem.diagnose(machine.config) if found.status == "failure"]
    expect(not broken, f"doctor finds {broken}")
    return figures + Counter({"kills of hooks": kills}), failures
