"""Taking what is new in a sent chat into its draft: turns, results and `context` items, all redacted."""

from graphmem.chats.chat import Chat, Heard, said_in, texts_of
from graphmem.chats.chat_credentials import credentials_in
from graphmem.chats.credentials import Credentials
from graphmem.episodes.alignment import Alignment
from graphmem.episodes.comparison import Relation, relation
from graphmem.episodes.drafts import Draft
from graphmem.episodes.exchanges import Exchange, heard_before
from graphmem.episodes.redaction import redacted_heard, redacted_items, redacted_turn
from graphmem.episodes.sendings import Sending
from graphmem.store.context_items import Items
from graphmem.store.nodes import now
from graphmem.store.turns import TRACE, heard_between


def take_in(draft: Draft, sending: Sending, alignment: Alignment) -> list[Exchange]:
    """Make the draft agree with the sent chat up to their last shared turn.

    Gives the new turns, to insert.
    """
    chat, shared = sending.chat, len(alignment.places)
    # A partial turn may be from before its credentials were known, and its log is the way to find them.
    is_searched_whole = not shared or (sending.logged and draft.first.facts.is_partial)
    credentials = sending.credentials if is_searched_whole else credentials_in(chat, shared, sending.context)
    given = redacted_items(Items(sending.context), credentials)
    if draft.unread and (_lacks_any(draft, given) or _may_hold_unnamed(draft, sending, shared, credentials)):
        alignment = draft.read_all(alignment)
    # Before the cut, since an edit of the first turn leaves no turn to inherit from.
    items = redacted_items(inherited_items(draft), credentials).then(given)
    if alignment.parts_at is not None:
        draft.is_edited |= draft.stored is not None
        draft.cut(alignment.parts_at)
    _give(draft, given)
    draft.hide(credentials)
    if alignment.last < 0:
        return new_exchanges(
            sending, 0, Heard(), redacted_heard(chat.heard[0], credentials), items, credentials
        )
    before, last = _hear(draft, chat, alignment, credentials), draft.exchanges[alignment.last]
    new = new_exchanges(sending, shared, last.latest.then(last.after), before, items, credentials)
    for exchange in new:
        exchange.facts = exchange.facts._replace(thread=last.facts.thread)
    return new


def take_items(draft: Draft, sending: Sending) -> None:
    """Give the draft's turns those of the sent `context` items that they lack."""
    given = redacted_items(Items(sending.context), sending.credentials)
    if _lacks_any(draft, given):
        draft.read()
    _give(draft, given)


def new_exchanges(
    sending: Sending, start: int, latest: Heard, before: Heard, items: Items, credentials: Credentials
) -> list[Exchange]:
    """The sent turns from `start` on, redacted. The first keeps `before`, and `latest` was heard earlier."""
    chat, moment, new = sending.chat, sending.moment or now(), list[Exchange]()
    if sending.span:
        items = items.then(Items({TRACE: sending.span.trace}))
    latest = latest.then(before)
    for turn, heard in zip(chat.turns[start:], chat.heard[start + 1 :], strict=True):
        turn, after = redacted_turn(turn, credentials), redacted_heard(heard, credentials)
        new.append(Exchange.new(sending.policy, latest.state(), turn, after, items, moment))
        latest = latest.then(after)
    if new:
        new[0].before = before
    return new


def inherited_items(draft: Draft) -> Items:
    """The `context` items that a new turn takes over from the last one. A span's trace is its own."""
    if not draft.exchanges:
        return Items({})
    stored, digests = draft.exchanges[-1].items
    has_spans = any(each.facts.span for each in draft.exchanges)
    return Items({name: value for name, value in stored.items() if name != TRACE or not has_spans}, digests)


def with_its_start(draft: Draft, chat: Chat, alignment: Alignment) -> Chat:
    """The sent chat, after the first stored turn and any others at hand that were trimmed off it."""
    stored, start = draft.exchanges, alignment.places[0] if alignment.places else alignment.last + 1
    if not start:
        return chat
    earlier, heard = stored[:start], [heard_before(stored, at) for at in range(start)]
    heard[0] = earlier[0].latest.then(heard[0])
    if draft.unread:
        earlier, heard = [draft.first, *earlier], [draft.first.latest, *heard]
    joint = heard_before(stored, start) if alignment.places else earlier[-1].after.then(chat.heard[0])
    return Chat([*heard, joint, *chat.heard[1:]], [*(each.turn for each in earlier), *chat.turns])


def _hear(draft: Draft, chat: Chat, alignment: Alignment, credentials: Credentials) -> Heard:
    """Store what the sent chat heard after the last shared turn.

    Where turns between them were never sent, that belongs before the next turn instead, and this gives it.
    """
    sent, goes_on = chat.heard[len(alignment.places)], len(chat.turns) > len(alignment.places)
    last, following = draft.exchanges[alignment.last], draft.exchanges[alignment.last + 1 :]
    if any(each.facts.thread == last.facts.thread for each in following):
        return Heard()
    is_partial, is_edit = last.facts.is_partial, alignment.parts_at is not None
    compared = relation(last.after, sent, is_partial=is_partial)
    is_fuller = is_partial and goes_on and _length(sent) > _length(last.after)
    if (compared is Relation.SAME and not is_fuller) or (compared is Relation.LESS and not is_edit):
        return Heard()
    heard = redacted_heard(sent, credentials)
    if compared is Relation.OTHER and not (is_edit or alignment.places):
        return heard
    if compared is Relation.MORE and not is_partial:  # The stored results stay.
        results = (*last.after.results, *heard.results[len(last.after.results) :])
        heard = heard if results == heard.results else Heard.of([*results, *heard.messages])
    elif last.facts.span and not is_edit:  # The tools' own spans know which calls failed.
        heard = heard_between(Heard(None, last.after.results), heard)
    last.after = heard
    draft.touch()
    return Heard()


def _give(draft: Draft, given: Items) -> None:
    """Give every turn each item, so that `delete_where` finds the whole chat by any of them."""
    for exchange in draft.exchanges if given.stored else ():
        own = exchange.items.stored
        if missing := {name: value for name, value in given.stored.items() if name not in own}:
            exchange.set_items(missing, given.digests)
            draft.touch()


def _lacks_any(draft: Draft, given: Items) -> bool:
    return bool(given.stored) and not given.stored.keys() <= draft.first.items.stored.keys()


def _may_hold_unnamed(draft: Draft, sending: Sending, shared: int, credentials: Credentials) -> bool:
    """Whether an unread turn may hold a credential, which this chat is the first to name.

    One that was sent before, and is in no turn at hand, was hidden everywhere then.
    """
    if not credentials.known:
        return False
    if any(each.holds_any(credentials.known) for each in (draft.first, *draft.exchanges)):
        return True
    chat, items = sending.chat, draft.exchanges[-1].items
    earlier = [*said_in(chat.turns[:shared]), *texts_of(chat.heard[:shared])]
    earlier += (value for name, value in sending.context.items() if items.have({name: value}))
    texts = list(map(str, earlier))
    return not all(any(secret in text for text in texts) for secret in credentials.known)


def _length(heard: Heard) -> int:
    return sum(map(len, texts_of([heard])))
