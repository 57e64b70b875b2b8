"""The judge's verdict as the `Judgement` that callers get."""

from dataclasses import replace

from graphmem.chats.chat import Chat, tools_of
from graphmem.chats.credentials import Credentials, map_fields
from graphmem.chats.quotes import quoted
from graphmem.models.chats import judge as judges
from graphmem.models.chats.features import run_of
from graphmem.models.chats.reasons import reasons
from graphmem.records.steps import Judgement, RatedEpisode
from graphmem.replica.stored_log import StoredLog

_QUOTE = 80
# The judge reads far less of an argument, and the search for credentials is slow.
_SEARCHED = 10_000


def judge(log: StoredLog, chat: Chat) -> Judgement | None:
    """How a run like that chat is likely to be rated, or `None` if too few stored runs are rated."""
    chats, head = log.chats(), log.snapshot.head
    if chats is None or head is None or not chats.ratings.are_enough_to_judge:
        return None
    chat, ratings = _without_credentials(chat), chats.ratings
    verdict = judges.judge(ratings, run_of(chat), chats.nearest_runs)
    if verdict is None:
        return None
    tools = {tool for action in log.names.action_names for tool in tools_of(action)}
    quote = None if log.settings.examples == "none" else lambda text: quoted(text, _QUOTE)
    return Judgement(
        value=verdict.value,
        usual=verdict.usual,
        reasons=reasons(chat, verdict.effects, tools, ratings.scale.high - ratings.scale.low, quote),
        similar=[
            RatedEpisode(str(log.names.episodes.items[episode]), float(ratings.of_episodes[episode]))
            for episode in verdict.similar
        ],
        reliable=chats.judge_trial(log.snapshot.models.group_by(head)).reliable,
    )


def _without_credentials(chat: Chat) -> Chat:
    """The chat with credentials hidden in its calls' arguments, which the reasons may quote."""

    def hide(arguments: object) -> object:
        starts = map_fields(
            arguments, lambda _, value: value[:_SEARCHED] if isinstance(value, str) else value
        )
        return Credentials().data(starts)

    turns = [
        replace(turn, calls=tuple(replace(call, arguments=hide(call.arguments)) for call in turn.calls))
        for turn in chat.turns
    ]
    return Chat(chat.heard, turns)
