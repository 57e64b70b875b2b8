"""`kill -9` a writing server at random moments, and check what the next one finds.

Every acknowledged write must be there exactly once, no batch may be half there, and the values must equal
those computed from scratch. A write that got no answer is sent again, as a client would. A process that
makes backups is killed with the server, and each backup that it finished must restore.
Meanwhile the server reads the embedded store's files, and forks children whose writes must be there too.

The same is then done to a server of tenants, and to the hooks of coding agents.
"""

import itertools
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

from benchmarks.service import hook_kills, tenant_kills
from benchmarks.service.conversations import CUT_OFF, Conversations, audit_backups, back_up_until_killed
from benchmarks.service.neighbours import CrowdedServer, audit_children
from benchmarks.service.process import PATIENCE, ForkedServer, empty_store, finish, forked, parser
from benchmarks.service.teachings import Teachings

WRITERS = 2
# Then the store is new, since each audit reads all of it.
KILLS_PER_STORE = 25
DISCOUNT = 0.95
STATES = [f"the robot is in room {number}" for number in range(20)]

RECORD = "mutation ($steps: [StepInput!]!) { recordSteps(steps: $steps) { ids } }"
WRITE = """mutation ($id: ID, $text: String!) {
    writeExperience(intent: "leave the room", experience: $text, id: $id) { id } }"""
RATE = 'mutation ($id: ID) { feedback(ids: ["a", "b"], reward: 1, requestId: $id) { uses } }'
EPISODE = "query ($id: ID!) { episode(id: $id) { steps { id reward successors { id } } } }"
VALUES = "{ valueBackup { states { nodes { text value } } } }"
LESSONS = '{ experiences(intent: "leave the room") { uses } }'
PAGE = """query ($after: String) { policy { rewards(first: 1000, after: $after) {
    nodes { id } pageInfo { endCursor } } } }"""


def walk(episode, draw, states):
    """The steps of one batch: an episode through those states, to its end."""
    return [
        {
            "id": f"{episode}/{index}",
            "episode": episode,
            "state": state,
            "action": draw.choice(["left", "right", "wait"]),
            "reward": draw.randint(-5, 5),
            "nextState": following,
            "terminated": following is None,
            # A text of its own, so that the batch also stores a vector.
            "outcome": episode if index == 0 else "",
        }
        for index, (state, following) in enumerate(itertools.pairwise([*states, None]))
    ]


def values_from_scratch(steps):
    seen = defaultdict(lambda: defaultdict(list))
    for step in steps:
        seen[step["state"]][step["action"]].append(step)
    model = {
        state: [
            (fmean(s["reward"] for s in tried), Counter(s["nextState"] for s in tried))
            for tried in of.values()
        ]
        for state, of in seen.items()
    }
    values = dict.fromkeys(model, 0.0)
    for _ in range(400):
        values = {
            state: max(
                reward + DISCOUNT * sum(n * values.get(to, 0) for to, n in nexts.items()) / nexts.total()
                for reward, nexts in actions
            )
            for state, actions in model.items()
        }
    return values


class Ledger:
    """What the clients know: the writes that were acknowledged, and those that got no answer."""

    def __init__(self):
        self.batches, self.feedbacks = [], []
        self.unanswered_batches, self.unanswered_feedbacks = [], []
        self.audited = 0
        self.figures, self.failures = Counter(), []

    @property
    def steps(self):
        return [step for batch in self.batches for step in batch]

    def start(self, ask):
        for id in "ab":
            ask(WRITE, id=id, text=f"take door {id}")
        self.batches.append(walk("first", random.Random(0), STATES))
        ask(RECORD, steps=self.batches[0])

    def write_until_cut_off(self, server, name, answered):
        draw = random.Random(name)
        with server.connect() as ask:
            for number in itertools.count():
                id = f"{name}.{number}"
                batch = (
                    walk(id, draw, draw.choices(STATES, k=draw.randint(2, 40)))
                    if draw.random() < 0.7
                    else None
                )
                try:
                    ask(RECORD, steps=batch) if batch else ask(RATE, id=id)
                except CUT_OFF:
                    (self.unanswered_batches if batch else self.unanswered_feedbacks).append(batch or id)
                    return
                (self.batches if batch else self.feedbacks).append(batch or id)
                answered.set()

    def audit(self, ask):
        for batch in self.unanswered_batches:
            stored = ask(EPISODE, id=batch[0]["episode"])
            self.figures["unanswered batches found whole" if stored else "unanswered batches not stored"] += 1
            self.expect(stored in (None, _as_stored(batch)), f"{batch[0]['episode']} is half there")
        uses = {lesson["uses"] for lesson in ask(LESSONS)}
        self.expect(len(uses) == 1, f"a feedback reached one of its two lessons: {uses}")
        for batch in self.batches[self.audited :]:
            self.expect(
                ask(EPISODE, id=batch[0]["episode"]) == _as_stored(batch), f"{batch[0]['episode']} is lost"
            )
        self.audited = len(self.batches)

        ask(VALUES)  # So that the values below are brought up to date, and not computed afresh.
        while self.unanswered_batches:
            ask(RECORD, steps=self.unanswered_batches[-1])
            self.batches.append(self.unanswered_batches.pop())
        while self.unanswered_feedbacks:
            ask(RATE, id=self.unanswered_feedbacks[-1])
            self.feedbacks.append(self.unanswered_feedbacks.pop())
        total, steps = ask("{ policy { summary { total } } }")["summary"]["total"], self.steps
        self.expect(total == len(steps), f"{total} steps are stored, not {len(steps)}")
        uses = [lesson["uses"] for lesson in ask(LESSONS)]
        self.expect(uses == [len(self.feedbacks)] * 2, f"{uses} feedbacks count, not {len(self.feedbacks)}")
        served = {node["text"]: node["value"] for node in ask(VALUES)["states"]["nodes"]}
        error = max(abs(served[state] - value) for state, value in values_from_scratch(steps).items())
        self.expect(error < 1e-5, f"a value is off by {error}")

    def audit_all_ids(self, ask):
        ids, after = [], None
        while (page := ask(PAGE, after=after)["rewards"])["nodes"]:
            ids += [node["id"] for node in page["nodes"]]
            after = page["pageInfo"]["endCursor"]
        self.expect(sorted(ids) == sorted(step["id"] for step in self.steps), "the stored ids are others")

    def expect(self, holds, failure):
        if not holds:
            self.failures.append(f"After kill {self.figures['kills']}: {failure}.")


def _as_stored(batch):
    return {
        "steps": [
            {"id": step["id"], "reward": step["reward"], "successors": [{"id": after["id"]}] if after else []}
            for step, after in itertools.pairwise([*batch, None])
        ]
    }


def run(config, folder, kills, seed=0):
    """Kill a server on that store so many times, and give the figures and the failures.

    Backups go to the folder.
    """
    ledger, draw = Ledger(), random.Random(seed)
    chats, notes = Conversations(ledger.expect), folder / "notes"
    teachings = Teachings("owner", ledger.expect)
    for number in range(kills + 1):
        is_plain = config.arango or number == kills
        server = ForkedServer(config) if is_plain else CrowdedServer(config, notes, f"{seed}.{number}")
        with server, server.connect() as ask:
            if number == 0:
                ledger.start(ask)
                teachings.start(ask)
            ledger.audit(ask)
            chats.audit(ask)
            teachings.audit(ask)
            if number == kills:
                ledger.audit_all_ids(ask)
                break
            answered, names = threading.Event(), [f"{seed}.{number}.{writer}" for writer in range(WRITERS)]
            earlier, first = len(ledger.steps), len(ledger.batches)
            backups = None if config.arango else forked(back_up_until_killed, config, folder)
            with ThreadPoolExecutor(2 * WRITERS + 2) as threads:
                writers = [
                    threads.submit(ledger.write_until_cut_off, server, name, answered) for name in names
                ]
                writers += [threads.submit(chats.write_until_cut_off, server, name) for name in names]
                writers.append(
                    threads.submit(
                        teachings.write_until_cut_off, server.connect(), names[0], threading.Semaphore()
                    )
                )
                if number % 2:
                    writers.append(
                        threads.submit(chats.analyze_until_cut_off, server, analysed := threading.Event())
                    )
                    if number in (
                        1,
                        3,
                    ):  # One takes longer than most servers live, and longer with each chat.
                        analysed.wait(PATIENCE)
                answered.wait(PATIENCE)
                time.sleep(draw.uniform(0, 0.6))
                server.process.kill()
                if backups:
                    backups.kill()
            for writer in writers:
                writer.result()
        if backups:
            ledger.expect(backups.wait(PATIENCE) == -signal.SIGKILL, "a backup failed")
            sent = ledger.batches[first:] + ledger.unanswered_batches
            ledger.figures["backups cut short"] += any(folder.glob("*.part"))
            ledger.figures["backups restored"] += audit_backups(folder, earlier, sent, ledger.expect)
        ledger.figures["kills"] += 1
    if not config.arango:
        ledger.figures.update(audit_children(config, notes, ledger.expect))
    ledger.figures.update(
        batches=len(ledger.batches), steps=len(ledger.steps), feedbacks=len(ledger.feedbacks)
    )
    return ledger.figures + chats.figures + teachings.figures, ledger.failures


def main():
    options = parser(__doc__)
    options.add_argument("--kills", type=int, default=1000, help="So many in each of the three parts.")
    arguments, figures, failures = options.parse_args(), Counter(), []

    def on_a_new_store(folder, kills, seed):
        with empty_store(arguments.arango_url) as config:
            return run(config, folder, kills, seed)

    parts = [("server", on_a_new_store, 5), ("tenants", tenant_kills.run, 2), ("hooks", hook_kills.run, 2)]
    for name, part, few in parts[: 1 if arguments.arango_url else None]:
        kills = few if arguments.quick else arguments.kills
        for done in range(0, kills, KILLS_PER_STORE):
            with tempfile.TemporaryDirectory() as folder:
                count = min(KILLS_PER_STORE, kills - done)
                counts, failed = part(Path(folder).resolve(), count, arguments.seed + done)
            figures, failures = figures + counts, failures + failed
            print(f"{name}: {done + count} kills of {kills}, {len(failures)} failures", file=sys.stderr)
    finish(figures, failures)


if __name__ == "__main__":
    main()
