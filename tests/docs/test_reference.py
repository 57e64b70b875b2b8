import re

import pytest

import graphmem
from tests.support.surface import pinned
from tools.reference import FOLDER, pages
from tools.reference.docstrings import of_function


@pytest.fixture(scope="module")
def generated():
    return pages()


def test_the_generated_pages_are_current(generated):
    committed = {path.name: path.read_text(encoding="utf-8") for path in FOLDER.iterdir()}
    stale = sorted(name for name in committed | generated if committed.get(name) != generated.get(name))
    assert stale == [], "Run `make reference`."


def test_every_export_and_every_released_option_is_in_the_reference(generated):
    headings = set(re.findall(r"^#+ `(.*)`$", "".join(generated.values()), re.MULTILINE))
    assert set(graphmem.__all__) - headings == set()
    for verb, flag in re.findall(r"^cli (\w+) (--[\w-]+)", "\n".join(pinned()), re.MULTILINE):
        assert flag in generated["cli.md"].partition(f"## `graphmem {verb}`")[2].partition("\n## ")[0]


def test_each_section_of_a_docstring_is_shown():
    def halve(number: int | None, *, unit: str = "m") -> graphmem.Estimate:
        """Halve it.

        Args:
            number: What to halve,
                if anything.

        Returns:
            Its half: a number.

        Raises:
            NotFoundError: If it is odd.

        Examples:
            >>> 4 // 2
            2
        """

    assert list(of_function("halve", halve, {"Estimate": "#estimate"})) == [
        '```python\nhalve(number: int | None, *, unit: str = "m") -> Estimate\n```',
        "Halve it.",
        "**Arguments**",
        "- `number`: What to halve, if anything.",
        "**Returns:** Its half: a number.",
        "**Raises**",
        "- `NotFoundError`: If it is odd.",
        "**Example**",
        "```pycon\n>>> 4 // 2\n2\n```",
        "See [`Estimate`](#estimate).",
    ]
