import os
import re
from pathlib import Path

import graphql
import pytest

from graphmem import Step

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language):
    return pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, language)], ids=lambda p: p.name)


@pages_with("python")
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("GRAPHMEM_")]:
        monkeypatch.delenv(name)
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)


def test_the_planners_how_to_meets_a_closed_road_and_prints_what_it_shows(
    mem, serve, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    page, namespace = ROOT / "docs" / "how-to" / "planners.md", {"Step": Step}
    first, *_, last = blocks(page, "python")
    exec(first[first.index("roads = [") : first.index("mem = ")] + last, namespace)
    mem.policy().record_steps(namespace["roads"])
    open_roads = {step.action: step.next_state for step in namespace["roads"] if "bridge" not in step.action}
    arguments = f"{serve(mem)}/graphql", "at the depot", "at the harbour"
    assert namespace["travel"](*arguments, open_roads.get) == "Arrived."
    assert [capsys.readouterr().out] == blocks(page, "text")
    assert "to be avoided" in namespace["travel"](*arguments, lambda action: None)


@pages_with("graphql")
def test_the_queries_fit_the_schema(page):
    schema = graphql.build_schema((ROOT / "schema" / "schema.graphql").read_text())
    for block in blocks(page, "graphql"):
        assert graphql.validate(schema, graphql.parse(block)) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
