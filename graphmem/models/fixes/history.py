"""The sessions of a policy, and the warnings and fixes that they bear out."""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from graphmem.models.fixes.sessions import WORKED, Meeting, Use, Way

# Where a project is asked for, this stands for all of them.
ANYWHERE = "*"

# Only so many of the latest sessions with a command or an error count, so that the counts follow a change.
_LATEST, _SEARCHED = 20, 200
_LEAST_FAILURES, _NEARLY_ALWAYS, _SURE_STREAK = 3, 0.8, 5
_LEAST_MENDS, _MOST_WAYS = 2, 3
# What holds in so many other projects is about the machine, and so may hold in a new one.
_LEAST_PROJECTS = 2


class Statement(NamedTuple):
    """Where a user gave a lasting directive: in which `message` before the turn at `place`, and which it is.

    `error` is the last one since the user had spoken before, or 0. It `only_lifts` if it allows what an
    earlier one ruled out.
    """

    time: int
    place: int
    message: int
    directive: int
    error: int
    only_lifts: bool


class Session(NamedTuple):
    """One chat. `order` sorts it by time. `project` and `user` are identities, or empty if it names none.

    `stopped` has the places of the turns of which no call ran.
    """

    order: tuple[int, ...]
    episode: int
    project: str
    user: str
    uses: Sequence[Use]
    meetings: Sequence[Meeting]
    statements: Sequence[Statement] = ()
    stopped: Sequence[int] = ()

    def meeting(self, error: int) -> Meeting:
        return next(each for each in self.meetings if each.error == error)


class Mend(NamedTuple):
    session: Session
    meeting: Meeting
    way: Way


class Fix(NamedTuple):
    """What got past an error in most of the sessions that got past it, which are `mended` in number.

    `steps` has, for each thing that was done in turn, the sessions that did it, the latest first.
    """

    error: int
    steps: list[list[Mend]]
    mended: int
    is_here: bool

    @property
    def sources(self) -> list[Session]:
        """The sessions that took its commonest step."""
        return [mend.session for mend in max(self.steps, key=len)]


class Pitfall(NamedTuple):
    """A command whose first use gave one `error` in the sessions that `failed`, of so many that `tried` it.

    That holds for calls with all of the words that it `needs`, and none of its `cures`.
    """

    subject: int
    error: int
    needs: frozenset[int]
    cures: frozenset[int]
    failed: list[Session]
    tried: int
    is_here: bool


# Sessions, the latest first, each with its uses of one subject.
_Used = list[tuple[Session, list[Use]]]


class History:
    """Sessions by what they used and met. The episode `excluded`, whose chat asks, does not count."""

    def __init__(self) -> None:
        self.sessions: dict[int, Session] = {}
        self.excluded: int | None = None
        self._lists: dict[tuple[str, str, int], list[Session]] = defaultdict(list)
        self._met: dict[str, Counter[tuple[int, int]]] = defaultdict(Counter)

    def add(self, session: Session) -> None:
        self.sessions[session.episode] = session
        for key in _keys(session):
            insort(self._lists[key], session)
        for project in (session.project, ANYWHERE):
            self._met[project].update((each.subject, each.error) for each in session.meetings)

    def remove(self, episode: int) -> Session | None:
        if session := self.sessions.pop(episode, None):
            for key in _keys(session):
                own = self._lists[key]
                del own[next(at for at in reversed(range(len(own))) if own[at] is session)]
            for project in (session.project, ANYWHERE):
                self._met[project].subtract((each.subject, each.error) for each in session.meetings)
        return session

    def recurring(self, project: str = ANYWHERE) -> list[tuple[int, int]]:
        """The pairs of a subject and an error that several sessions have met, the commonest first."""
        pairs = (pair for pair, count in self._met[project].most_common() if count > 0)
        return [pair for pair in pairs if len(self._lists["met", project, pair[1]]) >= _LEAST_MENDS]

    def failing(self) -> set[int]:
        """The subjects that have given one error often enough to be warned of somewhere."""
        return {subject for (subject, _), count in self._met[ANYWHERE].items() if count >= _LEAST_FAILURES}

    def meetings(self, project: str, error: int) -> list[tuple[Session, Meeting]]:
        """The latest meetings with an error."""
        return [(each, each.meeting(error)) for each in islice(self._latest("met", project, error), _LATEST)]

    def directing(self, project: str, user: str) -> list[Session]:
        """The latest sessions in which that user gave a lasting directive in that project."""
        return list(islice(self._latest(f"told by {user}", project, 0), _SEARCHED))

    def fix(self, project: str, error: int, subject: int, refused: Collection[int] = ()) -> Fix | None:
        """The fix for an error of that subject, by no way whose key is `refused`.

        Other projects count only until this one has got past the error.
        """
        for place in dict.fromkeys((project, ANYWHERE)):
            met = self.meetings(place, error)
            own = [pair for pair in met if pair[1].subject == subject]
            if sum(bool(meeting.ways) for _, meeting in own) >= _LEAST_MENDS:
                met = own
            if any(meeting.ways for _, meeting in met):
                steps, mended = self._agreed(place, met, subject, refused)
                holds = steps and (place == project or _is_wide(mend.session for mend in max(steps, key=len)))
                return Fix(error, steps, mended, place == project) if holds else None
        return None

    def pitfalls(self, project: str, subject: int) -> list[Pitfall]:
        """The ways in which a subject nearly always fails. Other projects count until this one differs."""
        here = self._used(project, subject)
        if (found := _pitfalls(here, subject, is_here=True)) or project == ANYWHERE:
            return found
        seen = {use.error for _, uses in here for use in uses}
        elsewhere = [] if WORKED in seen else _pitfalls(self._used(ANYWHERE, subject), subject, is_here=False)
        return [each for each in elsewhere if seen <= {each.error} and _is_wide(each.failed)]

    def _used(self, project: str, subject: int) -> _Used:
        latest = islice(self._latest("used", project, subject), _SEARCHED)
        return [(session, [use for use in session.uses if use.subject == subject]) for session in latest]

    def _latest(self, relation: str, project: str, code: int) -> Iterator[Session]:
        own = self._lists.get((relation, project, code), ())
        return (session for session in reversed(own) if session.episode != self.excluded)

    def _agreed(
        self, project: str, met: list[tuple[Session, Meeting]], subject: int, refused: Collection[int]
    ) -> tuple[list[list[Mend]], int]:
        """The ways that most of the sessions which got past an error took, and how many got past it."""
        votes = defaultdict[tuple[int, bool], list[Mend]](list)
        # A way that was tried in vain loses the sessions that took it before then.
        failed_since, void = set[int](), set[int]()
        for session, meeting in met:
            for way in meeting.ways:
                if way.key in failed_since and way.kind != "without":
                    void.add(session.episode)
                elif meeting.subject == subject or not way.is_bound:
                    votes[way.key, way.kind == "without"].append(Mend(session, meeting, way))
            failed_since.update(key for key in meeting.in_vain if (key, False) not in votes)
        mended = {session.episode for session, meeting in met if meeting.ways} - void
        ranked = sorted((each for each in votes.values() if len(each) >= _LEAST_MENDS), key=len, reverse=True)
        while ranked and (self._is_broken(project, ranked[0][0]) or ranked[0][0].way.key in refused):
            mended -= {mend.session.episode for mend in ranked.pop(0)}
        if not ranked or 2 * len(ranked[0]) <= len(mended):
            return [], 0
        mended |= {mend.session.episode for mend in ranked[0]}
        # A fix of several steps has those that most sessions took, in the order of the latest that took all.
        usual = {
            each[0].way.key: each
            for each in ranked
            if 2 * len(each) > len(mended) and each[0].way.key not in refused
        }
        keys = max(([w.key for w in mend.meeting.ways if w.key in usual] for mend in ranked[0]), key=len)
        return [usual[key] for key in keys[:_MOST_WAYS]] or ranked[:1], len(mended)

    def _is_broken(self, project: str, mend: Mend) -> bool:
        """Whether a way's command has stopped working: it was last refused, or twice gave one error."""
        subject, errors = mend.way.subject, list[int]()
        for session in islice(self._latest("used", project, subject), _LEAST_MENDS):
            uses = [use for use in session.uses if use.subject == subject]
            if session.order <= mend.session.order or any(use.error == WORKED for use in uses):
                return False
            if uses[-1].is_refusal:
                return True
            errors.append(uses[-1].error)
        return len(errors) == _LEAST_MENDS and len(set(errors)) == 1


def _keys(session: Session) -> set[tuple[str, str, int]]:
    pairs = [("used", use.subject) for use in session.uses] + [("met", m.error) for m in session.meetings]
    keys = {(relation, project, code) for relation, code in pairs for project in (session.project, ANYWHERE)}
    return keys | {(f"told by {session.user}", session.project, 0)} if session.statements else keys


def _is_wide(sessions: Iterable[Session]) -> bool:
    return len({session.project for session in sessions}) >= _LEAST_PROJECTS


def _pitfalls(used: _Used, subject: int, *, is_here: bool) -> list[Pitfall]:
    errors = Counter(error for _, uses in used for error in {use.error for use in uses} if error > WORKED)
    found = []
    for error in (error for error, count in errors.items() if count >= _LEAST_FAILURES):
        needs, cures = _conditions(used, error)
        like = (
            (s, [u for u in uses if needs.issubset(u.words) and cures.isdisjoint(u.words)])
            for s, uses in used
        )
        firsts = [(session, uses[0].error) for session, uses in like if uses][:_LATEST]
        # One success silences a warning, until the failures that follow it earn one again.
        streak = list(takewhile(lambda pair: pair[1] != WORKED, firsts))
        lately = sum(outcome == error for _, outcome in streak)
        for span, least in ((firsts, _LEAST_FAILURES), (streak, _SURE_STREAK)):
            failed = [session for session, outcome in span if outcome == error]
            if lately >= least and len(failed) >= _NEARLY_ALWAYS * len(span):
                found.append(Pitfall(subject, error, needs, cures, failed, len(span), is_here))
                break
    return found


def _conditions(used: _Used, error: int) -> tuple[frozenset[int], frozenset[int]]:
    """The words that a call needs to give an error, and those that have cured it."""
    met = [(session, use) for session, uses in used for use in uses if use.error == error][:_LATEST]
    ways = [way for session, _ in met for way in session.meeting(error).ways]
    words = [set(use.words) for _, use in met]
    at_stake = set.intersection(*(set(use.at_stake) for _, use in met))
    dropped = {way.key for way in ways if way.kind == "without"}.intersection(*words)
    # A word that was there when the call failed has cured nothing.
    cures = {way.key for way in ways if way.kind == "with"}.difference(*words)
    return frozenset(at_stake | dropped), frozenset(cures)
