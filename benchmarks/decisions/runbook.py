"""A runbook's cases, told plainly, as tickets or amid chatter."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal

from benchmarks.decisions.books import clinic, freight, on_call
from benchmarks.decisions.books.book import Book
from benchmarks.decisions.books.chatter import CLOSINGS, COLLEAGUES, OPENINGS

Style = Literal["plain", "tickets", "chatter"]

BOOKS = {"on-call": on_call.BOOK, "clinic": clinic.BOOK, "freight": freight.BOOK}
LOGGED_WORDINGS = 3

# The on-call runbook, which tests use too.
ACTIONS, CLOSE = on_call.ACTIONS, on_call.CLOSE
WORLD, situation_of = on_call.BOOK.world, on_call.BOOK.situation_of


def dressed(wording: str, style: Style, number: int) -> str:
    """A wording's nth telling. It is the same under every seed, so that its vector is computed once."""
    draw = random.Random(f"{wording} {number}")
    if style == "tickets":
        time = f"{draw.randrange(24):02}:{draw.randrange(60):02}"
        return f"Ticket INC-{draw.randrange(10_000, 100_000)}, {time}: {wording}"
    if style == "chatter":
        return f"{draw.choice(COLLEAGUES)}: {draw.choice(OPENINGS)} {wording}. {draw.choice(CLOSINGS)}"
    return wording


class Runbook:
    """One seed's cases. It draws three of each situation's five wordings for the log."""

    def __init__(self, style: Style, seed: int, *, new_wordings: bool, book: Book = on_call.BOOK) -> None:
        self.book, self.world = book, book.world
        self._style, self._draw, self._told = style, random.Random(seed), Counter[str]()
        shuffled = {name: self._draw.sample(texts, len(texts)) for name, texts in book.wordings.items()}
        self._logged = {situation: texts[:LOGGED_WORDINGS] for situation, texts in shuffled.items()}
        unseen = {situation: texts[LOGGED_WORDINGS:] for situation, texts in shuffled.items()}
        self._asked = unseen if new_wordings else self._logged
        self.new_wordings, self.situation = new_wordings, ""

    def questions(self, situation: str) -> list[str]:
        return self._tellings(self._asked[situation])

    def reset(self) -> str:
        self.situation = self._draw.choice(list(self.world.starts))
        return self._tell()

    def step(self, action: str) -> tuple[str | None, float]:
        outcomes = self.world.rules[self.situation][action]
        _, situation, reward = self._draw.choices(outcomes, [outcome[0] for outcome in outcomes])[0]
        if situation is None:
            return None, reward
        self.situation = situation
        return self._tell(), reward

    def operator(self, habit: Literal["expert", "hasty"]) -> Callable[[Sequence[str]], str]:
        """The best action 95% of the time, or the best immediate reward 80% of the time; else any."""
        usual, share = self.world.best_actions(), 0.95
        if habit == "hasty":
            usual = {s: max(ways, key=lambda a: ways[a][0][2]) for s, ways in self.world.rules.items()}
            share = 0.8
        return lambda valid: (
            usual[self.situation] if self._draw.random() < share else self._draw.choice(valid)
        )

    def _tellings(self, wordings: Sequence[str]) -> list[str]:
        """The log's tellings count upward, so these are new ones."""
        return [dressed(wording, self._style, -n) for wording in wordings for n in range(1, 7)]

    def _tell(self) -> str:
        wording = self._draw.choice(self._logged[self.situation])
        self._told[wording] += 1
        return dressed(wording, self._style, self._told[wording])
