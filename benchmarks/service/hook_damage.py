"""The part of `damage` for the files of coding agents' hooks, whose store is one of them.

A hook must always end quietly. With a damaged side file it must say what it would have said, and go on
storing sessions. With a damaged store it may also say less, if it logs why.
"""

import random
import re
import shutil

from benchmarks.service.coding import BANNED, FAILING, RULE, WORKING, Machine, commands_of

# The files of a running session, the notes, the log and the store.
KINDS = ["*.source", "*.stored", "*.journal", "directives", "*.json", "hooks.log", "sessions.db"]


def prepare(folder):
    """A machine with a session under way. Gives it with what an undamaged one says and stores afterwards."""
    (machine := Machine(folder / "machine", dimension=16)).set_up()
    machine.play("running", prompt="Do not use npm. Run the tests.")
    machine.hook(machine.events("running", more=["ls"])[-2])
    machine.hook(b"no event")
    shutil.copytree(machine.folder, folder / "whole")
    return machine, _go_on(machine)


def _go_on(machine):
    """A new session is played, and the running one ends. Gives what the new one is told, less its counts."""
    *_, more, stop = machine.events("running", more=["make"])
    said = machine.play("new")
    machine.hook(more)
    machine.hook(stop)
    return [re.sub(r"\d+", "N", each) for each in said]


def use(machine, expected, damaged, seed):
    """Damage one file with `damaged(data, seed)`, and go on. Gives what was met, and each failure."""
    shutil.rmtree(machine.folder)
    shutil.copytree(machine.folder.with_name("whole"), machine.folder)  # The files name their own folder.
    kind = KINDS[seed % len(KINDS)]
    file = random.Random(seed).choice(sorted(machine.home.rglob(kind)))
    file.write_bytes(damaged(file.read_bytes(), seed))
    logged, said = len(machine.mishaps), _go_on(machine)
    met = {"damaged files of hooks"} | ({"hooks that logged it"} if machine.mishaps[logged:] else set())
    if kind == "sessions.db":
        is_ruled = all(words in said[0] for words in (RULE, f"`{BANNED}`"))
        return met, [] if is_ruled or machine.mishaps[logged:] else [f"{kind}: rules are left out unlogged"]
    failures = [] if said == expected else [f"{kind}: a new session is told {said}"]
    with machine.opened() as memory:
        if commands_of(memory, "new") != commands_of(memory, "first"):
            failures.append(f"{kind}: a new session is not stored. {machine.mishaps[logged:][:1]}")
        if (
            commands_of(memory, "running") != [FAILING, WORKING, "ls", "make"]
            and not machine.mishaps[logged:]
        ):
            failures.append(f"{kind}: the running session is not stored whole, and nothing is logged")
    return met, failures
