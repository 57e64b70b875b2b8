"""Stored extracts outlive a release, so what an extractor gives may change only with its version."""

import hashlib
import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from graphmem import AgentMemory, MemoryConfig
from graphmem.models.chats.runs import RUNS
from graphmem.models.chats.turn_extracts import TURNS, TurnNumbers
from graphmem.models.extracts import Extracted
from graphmem.models.fixes.index import SESSIONS
from graphmem.records.steps import PolicySettings
from graphmem.replica.readings import ChatReading
from graphmem.store.turns import turns_among
from tests.support.chats import CAREFUL, HASTY, call, reply, result, together, user
from tests.support.coding import HERE, MENDED, MISSING, failed, ran
from tests.support.embedders import WordEmbedder
from tests.support.internals import core_of

# By kind and version. Add a line for a new version, and never change one.
GOLDEN = {
    ("turns", 1): "986ffeab1d83dd36",
    ("runs", 1): "99ea1a418b91f8f2",
    ("sessions", 1): "a53dd379f508746c",
}
EXTRACTORS = [TURNS, RUNS, SESSIONS]
CHATS = [
    (CAREFUL, None),
    (HASTY[:2], {"user": 7}),
    (
        [
            user("Don't cancel order A17. It has not arrived, I can't wait, and I never agreed to pay 30 €"),
            together(call("track", order="A17", fast=True), call("getUser", fields=["name", "mail"])),
            result("Error: the carrier did not answer", is_error=True),
            result("[]"),
            reply("It is not lost, and I won't charge you. Shall I send another one to the same address?"),
            user("はい、お願いします. Größe 42"),
            call("resend", note="The first parcel went missing on its way. " * 12, speed="express"),
            result(" ".join(f"{a}{b}x" for a in "abcdefghijklmnopqrst" for b in "abcdefghijklmnopqrst")),
            reply(),
        ],
        {"project": "parcels"},
    ),
    (
        [
            user("Run the tests. From now on, always use uv instead of pip."),
            *MENDED,
            *failed("cd web && CI=1 npm run test -s", "Error: Cannot find module 'left-pad'"),
            *ran("npm install"),
            call("Edit", file_path="web/package.json", old_string="1", new_string="2"),
            result(),
            *ran("cd web && npm run test --ci", "3 passed"),
            *ran("git push --force", "The user doesn't want to proceed with this tool use."),
            *ran("pip install pytest"),
            user("No! Never use pip in this repo."),
            reply(),
        ],
        HERE,
    ),
    ([user("Never use pip in this repo."), *MISSING], HERE | {"parent_session": "s1"}),
]


def in_order(extractor, parts):
    """The parts, with each set's tokens sorted, since their order is a Python set's and means nothing."""
    if extractor is not TURNS:
        return parts
    turns, sets, *tokens = TurnNumbers.of_extracts([Extracted(0, np.zeros(0), parts)])
    owners = (np.arange(len(sets)).repeat(sets[name]) for name in ("tokens", "denied"))
    ordered = [each[np.lexsort([each, owner])] for each, owner in zip(tokens, owners, strict=True)]
    return [each.tobytes() for each in (turns, sets, *ordered)]


def checksums():
    sums = {each.kind: hashlib.sha256() for each in EXTRACTORS}
    with AgentMemory(MemoryConfig(path=":memory:"), WordEmbedder()) as mem:
        store = core_of(mem).store
        for number, (chat, context) in enumerate(CHATS):
            mem.policy().record_chat(chat, episode=f"{number}", context=context)
            nodes = store.nodes_of_episodes("default", [f"{number}"])
            dated = turns_among([replace(node, created_at=node.position) for node in nodes])
            for each in EXTRACTORS:
                parts = each.parts_of(ChatReading(store, PolicySettings(), dated))
                sums[each.kind].update(repr(in_order(each, parts)).encode())
    return {kind: each.hexdigest()[:16] for kind, each in sums.items()}


@pytest.fixture(scope="module")
def found():
    return checksums()


@pytest.mark.parametrize("extractor", EXTRACTORS, ids=lambda each: each.kind)
def test_what_is_extracted_changes_only_with_the_extractors_version(extractor, found):
    kind, version, _ = extractor
    assert (kind, version) in GOLDEN, f"Add {(kind, version)}: {found[kind]!r} to GOLDEN."
    assert found[kind] == GOLDEN[kind, version], (
        f"{kind.upper()} now gives a chat other parts, and stores still hold the old ones. "
        f"Raise its version to {version + 1}, and add {(kind, version + 1)}: {found[kind]!r} to GOLDEN."
    )


def test_a_process_with_another_hash_seed_extracts_the_same(found):
    program = "import json, tests.models.test_extracts as own; print(json.dumps(own.checksums()))"
    seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    run = [sys.executable, "-c", program]
    assert json.loads(subprocess.check_output(run, env=os.environ | {"PYTHONHASHSEED": seed})) == found
