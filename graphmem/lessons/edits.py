"""What an edit of a single node means for lessons."""

from collections.abc import Iterator
from contextlib import contextmanager

from graphmem.lessons.credit import credit_lessons
from graphmem.lessons.following import follow
from graphmem.replica.core import Core


@contextmanager
def editing(core: Core, id: str) -> Iterator[None]:
    """Around an edit of that node. If it is a chat's turn, lessons then follow its texts and its rating."""
    old = core.store.nodes([id]).get(id)
    yield
    if old is None or old.turn is None or old.episode is None:
        return
    survey = core.store.survey(old.policy, node_ids=[id], episodes=[old.episode])
    credit_lessons(core, survey.episodes.get(old.episode))
    new = survey.nodes.get(id)
    if new is None or (new.observation_id, new.context) != (old.observation_id, old.context):
        follow(core, old.policy, edited=[old.episode])
