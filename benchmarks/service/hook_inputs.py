"""The part of `inputs` for the events that coding agents send to the hook."""

import json

import graphmem
from benchmarks.service.coding import RULE, HookError, Machine, commands_of
from benchmarks.service.process import toy_model
from graphmem.hooks import mishaps
from tests.support.recordings import recorded

PROGRAMS = ["claude-code", "codex"]


def trials(inputs, folder, sessions):
    """Both programs' recorded sessions, with a part of some events or of their transcript changed."""
    (machine := Machine(folder, dimension=16)).set_up()
    with machine.opened() as memory:
        before = commands_of(memory, "first")
    for run in range(sessions):
        transcript = inputs.choice([None, folder / f"run{run}-0.jsonl"])
        events = recorded(PROGRAMS[run % 2], run, folder / "shop", transcript)
        if transcript:
            lines = map(json.loads, transcript.read_bytes().splitlines())
            transcript.write_bytes(b"\n".join(_changed(inputs, line, 0.15) for line in lines))
        for event in events:
            yield f"hook {event['hook_event_name']}", *_send(machine, _changed(inputs, event, 0.6))

    said = machine.play("last")[0]
    with machine.opened() as memory:
        is_whole = RULE in said and commands_of(memory, "first") == commands_of(memory, "last") == before
    with toy_model(machine.dimension):
        broken = [found for found in graphmem.diagnose(machine.config) if found.status == "failure"]
    yield "stores checked", True, (broken or not is_whole) and f"{broken}, {said!r}, {machine.mishaps}"


def _changed(inputs, value, chance):
    if inputs.chance() > chance:
        return json.dumps(value).encode()
    data = json.dumps(inputs.mutated(value)).encode()
    return inputs.damaged(data) if inputs.chance() < 0.3 else data


def _send(machine, data):
    """Whether the event was taken, and the failure: an answer that is not context, or an unclear refusal."""
    (machine.home / mishaps.log_file().name).unlink(missing_ok=True)
    try:
        machine.hook(data)
    except HookError as error:
        return False, f"{error} for {data!a:.600}"
    # The log gives an exception's class only if it is not one of graphmem's own.
    unclear = [line for line in machine.mishaps if any(word.endswith("Error:") for word in line.split())]
    return not machine.mishaps, unclear and f"{unclear[0]} for {data!a:.600}"
