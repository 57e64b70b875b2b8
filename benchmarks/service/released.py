"""What was stored with each release opens whole, checked against that release's own code, taken from git.

Each writes a store with the default model, and an export. Today's code must find in both the same nodes,
edges and settings, the same vectors, and nothing to mend. Importing the export again must add nothing.
"""

import inspect
import io
import json
import math
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import graphmem
from benchmarks.service.process import empty_store, finish, parser
from graphmem import AgentMemory, MemoryConfig
from tests.support.stores import environment

ROOT = Path(__file__).parents[2]
RELEASES = ["0a16398", "21e6b57"]
QUERIES = ["the disk is full", "the nightly job caught fire", "refund my lamp"]
# It runs under each release, after `contents`, and so uses nothing that the first one lacks.
WRITER = """
import json, sys
from datetime import timedelta
from unittest.mock import MagicMock
sys.modules["ijson"] = MagicMock()  # It is no longer installed, and only imports of JSON used it.
from graphmem import *
from graphmem.cli.demo import demo_steps

chat = [{"role": "user", "content": "Refund my lamp"}, {"role": "assistant", "content": "Done."}]
long = "The nightly job copied the files. " * 5000 + "Then the disk caught fire."
with AgentMemory() as memory:
    memory.policy().configure(discount=0.9, half_life=timedelta(days=30))
    memory.policy().record_steps([*demo_steps(), Step(long, "page", -1, state_key="é", context={"n": 2**70})])
    memory.policy().analyze()
    memory.policy("chats").record_steps(steps_from_messages(chat, 1, episode="chat"))
    memory.experience.feedback([memory.experience.write("free disk space", "Rotate the logs.").id], 1)
    memory.reward.delete(memory.record_reward("erased", "a", 1).id)
    export_file(memory, sys.argv[1])
    print(json.dumps(contents(memory, sys.argv[2:])))
"""


def contents(memory, queries):
    """All that a memory holds, as JSON. It runs under each release too."""
    nodes, settings = {}, {}
    for policy in memory.policies():
        stored = memory.policy(policy).configure()
        settings[policy] = [stored.discount, stored.half_life and stored.half_life.total_seconds()]
        for node in memory.reward.get_by_policy(policy, 1000):
            nodes[node.id] = [
                [node.policy, node.episode, node.index, node.state, node.state_key, node.action],
                [node.reward + (node.final_reward or 0), node.terminated, node.created_at.isoformat()],
                [node.outcome, node.context],
                [later["id"] for later in memory.reward.get_successor_states(node.id)],
            ]
    cosines = [{node.id: node.score for node in memory.reward.search(query, 1000)} for query in queries]
    return {"nodes": nodes, "settings": settings, "cosines": cosines}


def check_out(release, folder):
    archive = subprocess.run(["git", "archive", release, "graphmem"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        print(f"SKIPPED: this checkout lacks {release}. The samples under tests/ still hold the promise.")
        sys.exit()
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")


def write_with_release(folder, config, export):
    """Fill a store and export it with the release in `folder`, and give the `contents` that it saw."""
    variables = {n: v for n, v in os.environ.items() if not n.startswith(("GRAPHMEM_", "PYTHONPATH"))}
    command = [sys.executable, "-c", inspect.getsource(contents) + WRITER, export, *QUERIES]
    variables |= environment(config) | {"ORT_DISABLE_TELEMETRY": "1"}
    return json.loads(subprocess.check_output(command, cwd=folder, env=variables))


def differences(config, export, then):
    with AgentMemory(config) as memory:
        now = contents(memory, QUERIES)
        yield from (f"its {part} differ" for part in ("nodes", "settings") if now[part] != then[part])
        for query, new, old in zip(QUERIES, now["cosines"], then["cosines"], strict=True):
            if new.keys() != old.keys() or not all(math.isclose(new[n], old[n], abs_tol=1e-5) for n in new):
                yield f"its vectors differ, for {query!r}"
        if added := graphmem.import_file(memory, export, analyze=False).added:
            yield f"importing its export again adds {added} nodes"
    yield from (str(found) for found in graphmem.diagnose(config) if found.status == "failure")


def run(scratch, arango_url):
    figures, failures = {}, []
    for release in RELEASES:
        check_out(release, folder := scratch / release)
        for store, url in {"SQLite": None, **({"ArangoDB": arango_url} if arango_url else {})}.items():
            name, export = f"{store} of {release}", folder / f"{store}.jsonl"
            with empty_store(url) as config:
                then = write_with_release(folder, config, export)
                failures += [f"{name}: {each}" for each in differences(config, export, then)]
            with AgentMemory(imported := MemoryConfig(path=folder / f"{store}.db")) as memory:
                figures[f"nodes in {name} and its export"] = graphmem.import_file(memory, export).added
            failures += [f"The export of {name}: {each}" for each in differences(imported, export, then)]
    return figures, failures


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        finish(*run(Path(scratch), parser(__doc__).parse_args().arango_url))
