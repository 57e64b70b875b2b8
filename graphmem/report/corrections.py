"""What users have corrected."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from graphmem.models.fixes.history import Session
from graphmem.notes.notebook import Notebook
from graphmem.records.figures import counted
from graphmem.records.report_parts import Correction
from graphmem.replica.audience import Audience
from graphmem.replica.core import Core
from graphmem.replica.snapshot import Snapshot
from graphmem.report.mends import sessions_of
from graphmem.report.runs import Runs
from graphmem.values.arrays import Mask

_MOST_SHOWN, _EXAMPLES = 20, 5

# By a project and a user, the sessions in which that user gave a lasting correction.
_Speakers = dict[tuple[str, str], list[Session]]


def corrections_of(
    core: Core, snapshot: Snapshot, runs: Runs, chosen: Mask, sessions: dict[int, Session]
) -> tuple[list[Correction], str]:
    """The standing corrections that were given in the `chosen` runs, and a count of them in words.

    They are a user's own words, so they are listed only if the report may quote that user.
    """
    speakers = _speakers(runs, chosen, sessions)
    found = [
        replace(each, context={})
        for (_, user), own in speakers.items()
        if user == runs.audience.user or runs.settings.examples == "full"
        for each in _standing(core, snapshot, own)
    ]
    given = sum(map(len, speakers.values()))
    summary = f"Users gave a lasting correction in {counted(given, 'episode')}." * bool(given)
    hidden = " Their words are not shown, since the report is for anyone." * bool(
        given and not runs.audience.user and not found
    )
    return sorted(found, key=lambda each: -each.episodes)[:_MOST_SHOWN], summary + hidden


def latest_corrections(
    core: Core, snapshot: Snapshot, runs: Runs, chosen: Mask, limit: int
) -> list[Correction]:
    """The owner's view of the standing corrections. Those of the user who last gave one come first."""
    speakers = _speakers(runs, chosen, sessions_of(snapshot)).values()
    latest_first = sorted(speakers, key=lambda own: max(each.order for each in own), reverse=True)
    return list(islice((each for own in latest_first for each in _standing(core, snapshot, own)), limit))


def _speakers(runs: Runs, chosen: Mask, sessions: dict[int, Session]) -> _Speakers:
    speakers: _Speakers = defaultdict(list)
    for session in filter(None, map(sessions.get, runs.episode[chosen].tolist())):
        if any(not said.only_lifts for said in session.statements):
            speakers[session.project, session.user].append(session)
    return speakers


def _standing(core: Core, snapshot: Snapshot, own: list[Session]) -> Iterator[Correction]:
    """The corrections that still stand, of those given in one user's sessions in one project."""
    revision, episodes = snapshot.revision, {each.episode for each in own}
    audience = Audience(revision, snapshot.models, items := revision.items_of(own[0].episode))
    whose = {
        key: items.stored[key] for key in (audience.user_key, audience.project_key) if key in items.stored
    }
    for each in Notebook(core, snapshot, audience, project=own[0].project).corrections:
        if ids := [revision.episode_id(s.episode) for s in each.sources if s.episode in episodes]:
            yield Correction(
                text=each.note.directive.text,
                episodes=len(ids),
                examples=ids[:_EXAMPLES],
                context=dict(whose),
            )
