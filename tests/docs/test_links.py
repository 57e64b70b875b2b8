import re

import pytest

from tests.support.docs.pages import PAGES, ROOT, inline_tokens, name_of, tokens_of


def anchors_of(page):
    """The anchors that GitHub gives to the page's headings."""
    tokens = tokens_of(page.read_text())
    headings = [
        tokens[place + 1].content for place, token in enumerate(tokens) if token.type == "heading_open"
    ]
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links_of(page):
    links = {token.attrGet("href") or token.attrGet("src") for token in inline_tokens(page.read_text())}
    return sorted(link for link in links if link and ":" not in link)


def test_the_index_lists_every_page():
    index = ROOT / "docs" / "index.md"
    assert set(index.parent.rglob("*.md")) - {index.parent / link for link in links_of(index)} == {index}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    def is_broken(link):
        path, _, anchor = link.partition("#")
        target = page.parent / (path or page.name)
        return not target.exists() or (anchor and anchor not in anchors_of(target))

    assert list(filter(is_broken, links_of(page))) == []
