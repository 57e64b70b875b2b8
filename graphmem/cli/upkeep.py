"""The verbs that look after a store: `publish`, `reembed` and `doctor`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from graphmem import checks
from graphmem.cli.options import Json, PolicyName, flag
from graphmem.cli.stores import Store, require_policy
from graphmem.cli.terminal import note, occasional_progress, print_json, progress_bar, say
from graphmem.errors import GraphmemError
from graphmem.records.figures import counted
from graphmem.records.reports import Finding


def publish(
    policy: PolicyName = "default",
    as_json: Json = False,
    *,
    store: Store,
) -> None:
    """Write a policy's map, habits, states and situations to graphs for ArangoDB's web UI."""
    with store.open(create=False) as memory:
        require_policy(memory, policy)
        published = memory.policy(policy).publish()
    if as_json:
        print_json(published)
    else:
        if published.map_start:
            say(
                f"policy_map has its map. View it from {published.map_start}, at depth {published.map_depth}."
            )
        else:
            note("This database has no policy_map yet. It gets one when an administrator publishes chats.")
        say(f"state_graph has {counted(published.states, 'state')} and {counted(published.moves, 'move')}.")
        if published.situations:
            say(f"situation_graph has {counted(published.situations, 'situation')}.")


def reembed(
    as_json: Json = False,
    *,
    store: Store,
) -> None:
    """Embed the whole store again, with the embedder that --embedding-model names.

    The store switches at the very end. If this is interrupted, it keeps its old embedder: run this again.
    """
    with (
        store.open(create=False) as memory,
        progress_bar() as progress,
    ):
        vectors, model = memory.reembed(progress=progress), memory.config.embedding_model
    if as_json:
        print_json({"embedding_model": model, "vectors": vectors})
    else:
        say(f"Embedded {counted(vectors, 'text')} with {checks.quoted(model)}.")
        say("Restart whatever uses this store, with that model in GRAPHMEM_EMBEDDING_MODEL.")


def doctor(
    repair: Annotated[
        bool, flag("--repair/--no-repair", help="Rebuild damaged indexes, vectors and analyses.")
    ] = True,
    as_json: Json = False,
    *,
    store: Store,
) -> None:
    """Check the configuration, the embedder and the store. Repair what it can, and say what else to do."""
    findings = []
    for finding in _findings(store, repair=repair):
        findings.append(finding)
        if not as_json:
            say(f"{finding.status:8}{finding.check}: {finding.detail}")
            if finding.cure:
                say(f"{'':8}{finding.cure}")
    if as_json:
        print_json(findings)
    if any(finding.status == "failure" for finding in findings):
        raise typer.Exit(1)


def _findings(store: Store, *, repair: bool) -> Iterator[Finding]:
    """The doctor's findings, with a bar for as long as an older store is being upgraded."""
    from graphmem import diagnose
    from graphmem.hooks import mishaps

    if lines := mishaps.recent():
        detail = f"{counted(len(lines), 'hook')} went wrong in the last week. The latest: {lines[-1]}"
        yield Finding(
            "hooks", "warning", detail, f"{mishaps.log_file()} lists them. Delete it once they are fixed."
        )
    try:
        config = store.config()
    except GraphmemError as error:
        yield Finding("configuration", "failure", str(error), "Fix that option or GRAPHMEM_* variable.")
        return
    with occasional_progress() as progress:
        yield from diagnose(config, repair=repair, progress=progress)
