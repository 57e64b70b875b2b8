"""Who a text is for, which decides what it may quote."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache, cached_property

from graphmem.chats.chat import USER, Chat, said_in, texts_of
from graphmem.chats.credentials import Credentials, fields_in
from graphmem.chats.identifiers import personal_words
from graphmem.chats.masks import Mask
from graphmem.chats.words import has_word
from graphmem.replica.models import Models
from graphmem.replica.revision import Origin, Revision, users_of
from graphmem.replica.vocabulary import IsCommon, Vocabulary
from graphmem.store.context_items import UNKNOWN, Items
from graphmem.store.documents import Node
from graphmem.store.turns import StoredTurn

_OWN_TEXT = 2**16


class Audience:
    """A reader whose `context` has those `items`, and who has `asked` with that chat or text.

    With neither, it is anyone to whom a text may be passed on.
    """

    def __init__(
        self, revision: Revision, models: Models, items: Items | None = None, asked: Chat | str = ""
    ) -> None:
        self._asked, self._revision, self.items = asked, revision, items or Items({})
        self.vocabulary, settings = Vocabulary(revision, models), revision.settings
        self.examples, self.user_key, self.project_key = (
            settings.examples,
            settings.user_key,
            settings.project_key,
        )
        self.user = self.items.identity(self.user_key)

    def identities(self, user_keys: Iterable[str]) -> set[str]:
        """Who the reader is, by each of those `context` items."""
        return self.items.identities(user_keys) - {UNKNOWN}

    def sources(self, rows: Sequence[int]) -> dict[int, Origin]:
        """Read the steps at those rows, and whose they are."""
        return self._revision.origins(rows)

    def mask(self, steps: Sequence[Node], is_common: IsCommon, users: Collection[str] = ()) -> Mask:
        """The mask for quotes from those steps of one run.

        `users` are any that the run names in other steps. Credentials are sought in the given steps only.
        """
        credentials = Credentials([_said(step) for step in steps])
        if self.examples == "none":
            return Mask(credentials=credentials, allows=lambda word: False)
        users = users_of(steps, self.user_key).union(users)
        if self.examples == "full" or (self.user and users == {self.user}):
            return Mask(credentials=credentials)
        own = self._own
        # Five unlike requests may be one person's, so they do not make a personal detail common.
        personal = cache(lambda: set() if users else personal_words([_said(step) for step in steps]))
        return Mask(
            credentials=credentials,
            allows=lambda word: has_word(own, word) or (is_common(word) and word not in personal()),
            own=own,
            names_no_user=not users and not any(step.state.startswith(USER) for step in steps),
        )

    @cached_property
    def _own(self) -> str:
        """All that the reader has said and seen, in lower case. A quote may show any word of it."""
        if isinstance(chat := self._asked, str):
            return chat[:_OWN_TEXT].lower()
        data = [*said_in(chat.turns), *texts_of(chat.heard)]
        texts = (str(value)[:_OWN_TEXT] for _, value in fields_in(data) if value is not None)
        return "\n".join(texts).lower()


def _said(step: Node) -> list[object]:
    """The parts of a step that may name a credential. Plain steps and older chats were stored with theirs."""
    return [step.state, step.outcome, *said_in([StoredTurn.of(step).turn])]
