"""What `kills` has under way beside batches of steps: chats, traces, ratings, analyses and backups."""

import contextlib
import http.client
import itertools
import json
import random
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import graphmem
from graphmem import AgentMemory, MemoryConfig
from tests.support import spans
from tests.support.chats import call, result, user

POLICY = "chats"
CHAT = f"""mutation ($id: ID!, $messages: JSON!) {{
    advise(policy: "{POLICY}", episode: $id, messages: $messages) }}"""
FINISH = f"""mutation ($id: ID!, $reward: Float!) {{
    finishEpisode(policy: "{POLICY}", id: $id, reward: $reward) {{ id }} }}"""
ANALYZE = f'mutation {{ analyzePolicy(policy: "{POLICY}") {{ createdAt }} }}'
ANALYSIS = f'{{ policy(name: "{POLICY}") {{ analysis {{ createdAt }} }} }}'
EPISODE = f'query ($id: ID!) {{ episode(policy: "{POLICY}", id: $id) {{ steps {{ action finalReward }} }} }}'
CUT_OFF = (OSError, http.client.HTTPException)


class Write(NamedTuple):
    """`after` has, for each episode that it touches, the actions and the rating that it leaves."""

    query: str | None
    variables: Any
    after: dict[str, tuple[list[str], float | None]]

    def send(self, ask):
        if self.query:
            ask(self.query, **self.variables)
        else:
            headers = {"Content-Type": "application/x-protobuf", "X-Graphmem-Policy": POLICY}
            if (answer := ask.post("/v1/traces", spans.protobuf(self.variables), headers)) != (200, b""):
                raise RuntimeError(f"Spans were refused: {answer}")


def conversation(id, draw):
    """A chat turn by turn, or its spans before the one that names it, and then its ratings."""
    tools, messages = (
        draw.choices(["search", "read", "edit", "test"], k=draw.randint(1, 4)),
        [user(f"Fix {id}")],
    )
    for turn, tool in enumerate(tools):
        messages += [call(tool, turn=turn), result(f"done {turn}")]
    if draw.random() < 0.5:
        for turns in range(1, len(tools) + 1):
            yield Write(CHAT, {"id": id, "messages": messages[: 1 + 2 * turns]}, {id: (tools[:turns], None)})
    else:
        *turns, around = spans.traced(messages, trace=(trace := draw.randrange(2**32)), session=id)
        yield Write(None, turns, {spans.trace_id(trace): (tools, None), id: ([], None)})
        yield Write(None, [around], {spans.trace_id(trace): ([], None), id: (tools, None)})
    for rating in draw.sample([0.0, 0.5, 1.0], draw.randint(0, 2)):
        yield Write(FINISH, {"id": id, "reward": rating}, {id: (tools, rating)})


class Conversations:
    def __init__(self, expect):
        self._expect = expect
        self.acknowledged, self._unaudited, self._unanswered = {}, set(), []
        self.figures, self._analysed_at = Counter(), None

    def write_until_cut_off(self, server, name):
        draw = random.Random(name)
        with server.connect() as ask:
            for number in itertools.count():
                for write in conversation(f"{name}.{number}", draw):
                    try:
                        write.send(ask)
                    except CUT_OFF:
                        self._unanswered.append(write)
                        return
                    self._note(write)

    def analyze_until_cut_off(self, server, answered):
        with server.connect() as ask, contextlib.suppress(*CUT_OFF):
            while self.acknowledged:
                self._analysed_at = ask(ANALYZE)["createdAt"]
                self.figures["analyses"] += 1
                answered.set()
        answered.set()

    def audit(self, ask):
        if self._analysed_at:
            stored = ask(ANALYSIS)["analysis"]
            self._expect(stored and stored["createdAt"] >= self._analysed_at, "an analysis is lost")
        while self._unanswered:
            write = self._unanswered.pop()
            before = {id: self.acknowledged.get(id, ([], None)) for id in write.after}
            stored = {id: _stored(ask, id) for id in write.after}
            self._expect(
                stored in (before, write.after), f"a write to {[*write.after]} is half there: {stored}"
            )
            self.figures["unanswered chat writes found whole"] += stored == write.after
            write.send(ask)
            self._note(write)
        while self._unaudited:
            id = self._unaudited.pop()
            self._expect(_stored(ask, id) == self.acknowledged[id], f"{id} is {_stored(ask, id)}")
        if turns := sum(len(actions) for actions, _ in self.acknowledged.values()):
            total = ask(f'{{ policy(name: "{POLICY}") {{ summary {{ total }} }} }}')["summary"]["total"]
            self._expect(total == turns, f"{total} turns are stored, not {turns}")

    def _note(self, write):
        self.acknowledged |= write.after
        self._unaudited |= write.after.keys()
        self.figures[{CHAT: "chat writes", FINISH: "ratings", None: "trace requests"}[write.query]] += 1


def _stored(ask, id):
    steps = (ask(EPISODE, id=id) or {"steps": []})["steps"]
    return [step["action"] for step in steps], steps[-1]["finalReward"] if steps else None


def back_up_until_killed(config, folder):
    """It notes each that it has finished."""
    with AgentMemory(config) as memory:
        for number in itertools.count():
            report = graphmem.backup_store(memory, Path(folder, f"{number}.db"))
            with Path(folder, "finished").open("a") as finished:
                finished.write(json.dumps([number, report.nodes]) + "\n")


def audit_backups(folder, earlier, batches, expect):
    """Gives how many there were. Each must hold the `earlier` steps, and of `batches` whole ones alone."""
    noted = folder / "finished"
    nodes = dict(map(json.loads, noted.read_text().splitlines())) if noted.exists() else {}
    files = list(folder.glob("*.db"))
    expect({f"{number}.db" for number in nodes} <= {file.name for file in files}, "a finished backup is gone")
    for file in files:
        restored = MemoryConfig(path=folder / "restored")
        report = graphmem.restore_store(restored, file)
        expect(nodes.get(int(file.stem), report.nodes) == report.nodes, "a backup has lost nodes")
        with AgentMemory(restored) as memory:
            found = memory.policy().steps_of(batch[0]["episode"] for batch in batches)
            sizes = [(len(found[batch[0]["episode"]]), len(batch)) for batch in batches]
            expect(all(stored in (0, sent) for stored, sent in sizes), "a backup has half of a batch")
            total = memory.reward.get_policy_summary()["total"]
            expect(total == earlier + sum(stored for stored, _ in sizes), "a backup lacks earlier steps")
        for done in (file, folder / "restored"):
            done.unlink()
    noted.unlink(missing_ok=True)
    return len(files)
