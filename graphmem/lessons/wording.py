"""A writer's part of `learn`: it words the templates, and writes lessons from single runs, as MemRL does.

Each answer is stored as it comes, after the templates are. So nothing is lost if the writer fails.
"""

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.lessons import prompts
from graphmem.lessons.occasions import aim_of, occasion_of
from graphmem.lessons.rated_runs import RatedRuns
from graphmem.lessons.shelf import Entry, Shelf
from graphmem.lessons.writer import Scribe
from graphmem.models.chats.tokens import cosine, topic
from graphmem.store.documents import Node
from graphmem.store.lesson_facts import Provenance

# Only so many of the latest runs are offered singly, which bounds what one `learn` asks of a writer.
_LATEST = 50
# A run teaches nothing new beside a lesson from a like outcome whose request is this near.
_SAME_TASK = 0.8
# Two lessons for like requests are twins if their words are this alike.
_TWINS = 0.8


def reword(shelf: Shelf, scribe: Scribe) -> list[Node]:
    """Have the writer word each template that it has not seen. Gives the lessons whose texts changed."""
    written: list[Node] = []
    for entry in list(shelf.entries):
        provenance = entry.provenance
        if provenance.wording is None and not provenance.is_detached and shelf.status_of(entry) != "retired":
            prompt = prompts.to_reword(provenance.template, provenance.choice[0])
            if (answer := scribe.ask(prompt.messages)) is None:
                break
            wording = prompt.lesson_in(answer)
            saved = shelf.save([entry._replace(provenance=provenance._replace(wording=wording))])
            written += saved if wording else []
    return written


def write_from_single_runs(rated: RatedRuns, shelf: Shelf, scribe: Scribe) -> list[Node]:
    """Offer the writer each of the latest runs that no lesson covers, once. Gives the new lessons."""
    latest = {
        f"{rated.seals[run]}{'+-'[not rated.succeeded[run]]}": run for run in range(len(rated))[-_LATEST:]
    }
    offered, written = shelf.offered & latest.keys(), list[Node]()
    vectors = shelf.vectors()
    for mark, run in [each for each in latest.items() if each[0] not in offered]:
        entry: Entry | None = None
        if not _is_covered(rated, run, shelf, vectors):
            entry = _from_run(rated, run, scribe)
            if scribe.is_down:
                break
        offered.add(mark)
        if entry and entry.vector is not None and not shelf.was_deleted(entry.provenance):
            twin = _twin(entry, entry.vector, shelf, vectors, rated.settings.min_similarity)
            saved = shelf.save(
                [_merged(twin, entry) if twin else entry._replace(id=shelf.new_id(entry.provenance))],
                offered=offered,
            )
            if not twin:
                written += saved
                vectors |= {node.id: entry.vector for node in saved}
    if offered != shelf.offered:
        shelf.save(offered=offered)
    return written


def _is_covered(rated: RatedRuns, run: int, shelf: Shelf, vectors: dict[str, Vectors]) -> bool:
    (request,) = rated.vectors(np.array([run]))

    def covers(entry: Entry) -> bool:
        provenance = entry.provenance
        is_as_telling = bool(provenance.choice) or provenance.is_good == rated.succeeded[run]
        is_near = entry.id in vectors and vectors[entry.id] @ request >= _SAME_TASK
        return rated.ids[run] in provenance.sources or (
            is_as_telling and is_near and shelf.status_of(entry) != "retired"
        )

    return any(map(covers, shelf.entries))


def _from_run(rated: RatedRuns, run: int, scribe: Scribe) -> Entry | None:
    runs, succeeded = np.array([run]), bool(rated.succeeded[run])
    read = rated.read([run], rated.common_among(runs))
    prompt = prompts.from_one_run(read[run], succeeded=succeeded) if read else None
    if not (prompt and (wording := prompt.lesson_in(scribe.ask(prompt.messages) or ""))):
        return None
    vector, reach = aim_of(rated, runs)
    provenance = Provenance(
        policy=rated.policy,
        sources=rated.sources([run]),
        reach=reach,
        is_good=succeeded,
        examples=rated.settings.examples,
        user_key=rated.settings.user_key,
        evidence=f"This is from one run that {'succeeded' if succeeded else 'failed'}.",
        wording=wording,
    )
    return Entry(
        "", occasion_of(rated, runs, read).intent or wording, rated.context_of(runs), provenance, vector
    )


def _twin(
    entry: Entry, vector: Vectors, shelf: Shelf, vectors: dict[str, Vectors], least: float
) -> Entry | None:
    own = topic(entry.provenance.wording or "")
    near = (each for each in shelf.entries if each.id in vectors and vectors[each.id] @ vector >= least)
    alike = (each for each in near if each.context == entry.context)
    return next(
        (e for e in alike if cosine(own, topic(e.provenance.wording or e.provenance.template)) >= _TWINS),
        None,
    )


def _merged(twin: Entry, entry: Entry) -> Entry:
    """The twin, with the new lesson's run among its sources unless it rests on a contrast's counts."""
    sources = twin.provenance.sources | ({} if twin.provenance.choice else entry.provenance.sources)
    return twin._replace(provenance=twin.provenance._replace(sources=sources))
