"""Joining `--rewards` to the episodes that are being imported, or else to stored ones."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any, NamedTuple

from graphmem import checks
from graphmem.episodes.updates import pages_of_nodes
from graphmem.files.containers.columns import folded
from graphmem.files.plan.episodes import Planned
from graphmem.files.readers.ratings import loosely
from graphmem.files.scratch.area import Refusals
from graphmem.files.scratch.ledger import Groups, Ledger, Spool
from graphmem.files.scratch.runs import Rating
from graphmem.replica.core import Core
from graphmem.store.episode_records import all_records
from graphmem.store.turns import TRACE


class _Named(NamedTuple):
    """An episode, with those of its plain items that the ratings have a column for."""

    policy: str
    episode: str
    fields: dict[str, str]


class _Index:
    """Episodes by all that a row may call them: their ids, their traces', and their runs' own fields."""

    def __init__(self, columns: set[str]) -> None:
        self._columns, self._groups = columns, Groups[_Named]()

    def close(self) -> None:
        self._groups.close()

    def add(self, policy: str, episode: str, names: Iterable[str | None], context: Mapping[str, Any]) -> None:
        fields = {
            folded(key): loosely(value) for key, value in context.items() if folded(key) in self._columns
        }
        named = _Named(policy, episode, fields)
        for name in set(filter(None, names)):
            self._groups.add(["id", name], named)
            self._groups.add(["typed", loosely(name)], named)
        for column, value in fields.items():
            self._groups.add(["field", column, value], named)

    def find(self, rating: Rating) -> list[tuple[str, str]]:
        """The episodes that a row names. Where an id fits several, other cells such as `trial` may tell."""
        for keys in (
            [["id", id] for id in rating.ids.values()],
            [["typed", loosely(id)] for id in rating.ids.values()],
            [["field", column, loosely(id)] for column, id in rating.ids.items()],
        ):
            for key in keys:
                if found := list(self._groups.of(key)):
                    fitting = [each for each in found if each.fields.items() <= rating.cells.items()]
                    return list(dict.fromkeys((each.policy, each.episode) for each in fitting or found))
        return []


def join_ratings(
    core: Core | None,
    policies: list[str],
    ratings: Spool[Rating],
    planned: Groups[Planned],
    bad_rows: Refusals,
) -> list[str]:
    """Put each rating on its episode in `planned`, and give the ids that matched nothing."""
    columns, unmatched = {column for rating in ratings for column in rating.cells}, []
    with closing(_Index(columns)) as imported, closing(_Index(columns)) as stored, closing(Ledger()) as given:
        for (each,) in planned:
            imported.add(each.policy, each.episode, [each.name or each.episode, *each.traces], each.fields)
        unread = list(policies)
        for rating in ratings:
            found = imported.find(rating) or list(_stored_by_id(core, policies, rating))[:1]
            while core and unread and not found:
                _index_stored(core, unread.pop(), stored)
            found, id = found or stored.find(rating), next(iter(rating.ids.values()))
            if not found:
                unmatched.append(id)
            elif len(found) > 1:
                some = " and ".join(checks.quoted(episode) for _, episode in found[:2])
                cause = f"{checks.quoted(id)} fits {len(found):,} episodes, such as {some}."
                bad_rows.add(rating.place, f"{cause} Rate each by its own id.")
            elif not given.add("", key := ascii(found[0]), json.dumps([rating.value, rating.place])):
                value, place = json.loads(given.get("", key) or "")
                if value != rating.value:
                    bad_rows.add(rating.place, f"{checks.quoted(found[0][1])} has another rating in {place}.")
            else:
                policy, episode = found[0]
                each = next(planned.of(found[0]), None) or Planned(policy=policy, episode=episode)
                each.rating = rating.value
                planned.put(each.key, each)
    return unmatched


def _stored_by_id(core: Core | None, policies: list[str], rating: Rating) -> Iterator[tuple[str, str]]:
    for policy in policies:
        tails = core.store.survey(policy, episodes=list(rating.ids.values())).tails if core else {}
        yield from ((policy, id) for id in rating.ids.values() if id in tails)


def _index_stored(core: Core, policy: str, index: _Index) -> None:
    for record in all_records(core.store, policy):
        if record.size and record.name != record.id:
            index.add(policy, record.id, [record.name], json.loads(record.context))
    for page in pages_of_nodes(core, policy):
        for node in page:
            if node.episode is not None and (node.index == 0 or TRACE in node.context):
                context = json.loads(node.context)
                index.add(policy, node.episode, [node.episode, str(context.get(TRACE, ""))], context)
