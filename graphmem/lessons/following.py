"""Calls `sources.follow` for the policies that lessons were learned from, and loads it only for those."""

from collections.abc import Collection

from graphmem.replica.core import Core
from graphmem.store.lesson_facts import bookmark_key


def follow(core: Core, policy: str, edited: Collection[str] = (), *, is_aimed_anew: bool = False) -> set[str]:
    """`sources.follow`, at no cost where nothing was learned from the policy."""
    if not any(bookmark_key(policy) in head.settings for head in core.store.heads()):
        return set()
    from graphmem.lessons import sources  # SciPy would slow every start.

    return sources.follow(core, policy, edited, is_aimed_anew=is_aimed_anew)


def follow_everywhere(core: Core, *, is_aimed_anew: bool = False) -> None:
    """Link the lessons that an import has brought to their sources, or aim them anew after a re-embedding."""
    prefix = bookmark_key("")
    names = {name for head in core.store.heads() for name in head.settings if name.startswith(prefix)}
    for name in sorted(names):
        follow(core, name.removeprefix(prefix), is_aimed_anew=is_aimed_anew)
