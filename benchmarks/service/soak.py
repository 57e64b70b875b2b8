"""Clients mix reads and writes against two workers, while the server's resources are watched (Linux).

There must be no errors, and every client must read its own writes. Clients delete their old episodes, so the
store stops growing; then memory, file handles and the write-ahead log must level off.
"""

import contextlib
import itertools
import random
import re
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.service.process import GraphQLError, Server, empty_store, finish, parser
from graphmem.config import store_file
from graphmem.store.sqlite.database import WAL_BYTES

WAL = "write-ahead log (MiB)"
POLICIES = 4
KEPT_EPISODES = 10
# The last third's peak may be this far above the middle third's.
MAX_GROWTH = 0.10
# A shorter run ends before the caches are warm, so its levels are shown but not judged.
SETTLING_SECONDS = 300

PARTS = ["disk", "queue", "cache", "database", "gateway", "scheduler"]
TROUBLES = ["is slow", "is full", "keeps restarting", "does not answer"]
ACTIONS = ["restart it", "wait", "scale up", "roll back", "page someone"]

RECORD = "mutation ($p: String!, $steps: [StepInput!]!) { recordSteps(policy: $p, steps: $steps) { ids } }"
FINISH = "mutation ($p: String!, $id: ID!) { finishEpisode(policy: $p, id: $id, reward: 1) { id } }"
DELETE = "mutation ($p: String!, $id: ID!) { deleteEpisode(policy: $p, id: $id) }"
EPISODE = "query ($p: String!, $id: ID!) { episode(policy: $p, id: $id) { steps { id } } }"
OWN = "query ($p: String!, $key: String) { state(policy: $p, stateKey: $key) { actions { count } } }"
WRITE = (
    'mutation ($id: ID, $text: String!) { writeExperience(id: $id, intent: $text, experience: "x") { id } }'
)
RATE = "mutation ($id: ID!) { feedback(ids: [$id], reward: 1) { uses } }"
READS = [
    f"query ($p: String!, $text: String!) {{ {field} }}"
    for field in (
        "bestAction(policy: $p, state: $text) { action value evidence { id } }",
        "rankActions(policy: $p, state: $text, horizon: 3) { action earned episodes }",
        "plan(policy: $p, state: $text) { steps { action nextState { text } } }",
        "state(policy: $p, text: $text, nearest: true) { actions { outcomes { state { value } } } }",
        "search(policy: $p, query: $text) { id successors { id } }",
        "explain(policy: $p, state: $text)",
    )
]


class Client:
    def __init__(self, server, number, seed):
        self._server, self._name = server, f"client {number}"
        self._policy, self._draw = f"policy {number % POLICIES}", random.Random(f"{seed} {number}")
        self._episodes, self._feedbacks = deque(), 0
        self.counts, self.failures = Counter(), Counter()

    def run(self, until):
        # Writes and reads take different connections, and new ones each round, so they meet both workers.
        for number in itertools.count():
            with self._server.connect() as self._writer, self._server.connect() as self._reader:
                try:
                    self._round(f"{self._name}/{number}", is_first=number == 0)
                except (GraphQLError, OSError) as error:
                    self.failures[repr(error)] += 1
            if time.monotonic() > until:
                return

    def _round(self, episode, is_first):
        draw = self._draw
        if is_first:
            self._write(WRITE, id=self._name, text=self._situation())
        states = [
            {"stateKey": self._name},
            *({"state": self._situation()} for _ in range(draw.randint(1, 5))),
        ]
        steps = [
            state | {"action": draw.choice(ACTIONS), "reward": draw.uniform(-1, 1), "episode": episode}
            for state in states
        ]
        ids = self._write(RECORD, steps=steps)["ids"]
        self._episodes.append(episode)
        self._expect(self._read(EPISODE, id=episode), {"steps": [{"id": id} for id in ids]}, "its steps")
        self._write(FINISH, id=episode)
        if len(self._episodes) > KEPT_EPISODES:
            self._write(DELETE, id=self._episodes[0])
            self._episodes.popleft()
        own = self._read(OWN, key=self._name) or {"actions": []}
        self._expect(
            sum(tried["count"] for tried in own["actions"]), len(self._episodes), "its state's count"
        )
        self._feedbacks += 1
        self._expect(self._write(RATE, id=self._name), [{"uses": self._feedbacks}], "its feedback")
        for query in draw.sample(READS, 3):
            self._read(query, text=self._situation() + draw.choice(["", f" since {draw.randrange(10**6)}"]))

    def _situation(self):
        return f"the {self._draw.choice(PARTS)} {self._draw.choice(TROUBLES)}"

    def _write(self, query, **variables):
        self.counts["writes"] += 1
        return self._writer(query, p=self._policy, **variables)

    def _read(self, query, **variables):
        self.counts["reads"] += 1
        return self._reader(query, p=self._policy, **variables)

    def _expect(self, found, written, what):
        self.counts["own writes checked"] += 1
        if found != written:
            self.failures[f"A client did not read {what}."] += 1


def levels(pid, config):
    """Of the supervisor and its children together."""
    pids = [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    statuses = "".join(Path(f"/proc/{each}/status").read_text() for each in pids)
    found = {
        "memory (MiB)": sum(map(int, re.findall(r"VmRSS:\s*(\d+)", statuses))) // 1024,
        "file handles": sum(len(list(Path(f"/proc/{each}/fd").iterdir())) for each in pids),
    }
    if not config.arango:
        with contextlib.suppress(FileNotFoundError):
            found[WAL] = round(Path(f"{store_file(config)}-wal").stat().st_size / 2**20, 1)
    return found


def run(config, seconds, clients=32, seed=0):
    """Gives the figures and the failures."""
    with Server(config, "--workers", "2") as server, ThreadPoolExecutor(clients) as threads:
        crowd, samples = [Client(server, number, seed) for number in range(clients)], []
        until = time.monotonic() + seconds
        running = [threads.submit(client.run, until) for client in crowd]
        while time.monotonic() < until or len(samples) < 3:
            samples.append(levels(server.process.pid, config))
            time.sleep(min(1, seconds / 6))
        for each in running:
            each.result()
        status, log = server.stop(), server.log
    failures = sum((client.failures for client in crowd), Counter())
    failures.update(line for line in log.splitlines() if '"level": "error"' in line or "Traceback" in line)
    if status:
        failures[f"The server ended with status {status}."] += 1
    figures = dict(sum((client.counts for client in crowd), Counter()))
    figures["background analyses"] = log.count('"event": "analysis"')
    thirds = [samples[len(samples) * part // 3 : len(samples) * (part + 1) // 3] for part in range(3)]
    for name in samples[-1]:
        peaks = figures[f"peak {name}, by third"] = [max(s.get(name, 0) for s in third) for third in thirds]
        # The log's file keeps the largest size that it ever had, until that is past the store's own bound.
        bound = WAL_BYTES / 2**20 if name == WAL else (1 + MAX_GROWTH) * peaks[1]
        if seconds >= SETTLING_SECONDS and peaks[2] > bound:
            failures[f"No levelling off: {name}."] += 1
    return figures, dict(failures)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--seconds", type=float, default=600)
    options.add_argument("--clients", type=int, default=32)
    arguments = options.parse_args()
    with empty_store(arguments.arango_url) as config:
        finish(*run(config, 10 if arguments.quick else arguments.seconds, arguments.clients, arguments.seed))
