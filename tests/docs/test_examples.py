"""The manual's examples run, and print what it shows. docs/how-to/contributing.md has the conventions."""

import csv
import json
import shutil
import tomllib

import graphql
import httpx
import pytest
import yaml

from graphmem import AgentMemory, MemoryConfig
from graphmem.cli.demo import demo_steps
from graphmem.cli.demo_chats import POLICY, record_demo_chats
from graphmem.config import DEFAULT_MODEL
from graphmem.embedders.models import load_model
from tests.support.docs.commands import mistakes_of_benchmarks, mistakes_of_verbs
from tests.support.docs.pages import EXAMPLES, ROOT, SHELLS, WRITTEN, blocks_of, inline_tokens, name_of
from tests.support.docs.reader import follow

PARSERS = {
    "json": json.loads,
    "jsonl": lambda code: [json.loads(line) for line in code.splitlines()],
    "toml": tomllib.loads,
    "yaml": yaml.safe_load,
    "csv": lambda code: list(csv.reader(code.splitlines(), strict=True)),
    "python": lambda code: compile(code, "example", "exec"),
}


def pages_that_run(*languages):
    """Those pages as parameters. One is slow if it starts processes or needs the demo's store."""
    for page in WRITTEN:
        if found := {block.language for block in blocks_of(page.read_text()) if block.runs} & {*languages}:
            yield pytest.param(page, id=name_of(page), marks=[] if found == {"python"} else pytest.mark.slow)


def scripts_of(page):
    """The page's shell blocks, whether they run or not, and the code within its sentences."""
    text = page.read_text()
    blocks = [block for block in blocks_of(text) if block.language in SHELLS]
    spans = [token.content for token in inline_tokens(text) if token.type == "code_inline"]
    # A changelog also names what is gone.
    return [code for block in blocks for code, _ in block.commands()] + spans * (page.name != "CHANGELOG.md")


@pytest.fixture(scope="session")
def demo_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "demo.db"
    with AgentMemory(MemoryConfig(path=path)) as memory:
        memory.policy().record_steps(demo_steps())
        record_demo_chats(memory.policy(POLICY))
        for name in memory.policies():
            memory.policy(name).analyze()
        memory.policy(POLICY).learn()
    return path


@pytest.mark.parametrize("page", list(pages_that_run("python", *SHELLS)))
def test_the_examples_run_and_print_what_is_shown(page, tmp_path):
    load_model(DEFAULT_MODEL)  # An example may not download it.
    follow(page.read_text(), name_of(page), tmp_path)


@pytest.mark.parametrize("page", list(pages_that_run("graphql")))
def test_the_queries_find_something_in_the_demo(page, demo_store, serve, tmp_path):
    queries = [block for block in blocks_of(page.read_text()) if block.runs and block.language == "graphql"]
    with AgentMemory(MemoryConfig(path=shutil.copy(demo_store, tmp_path))) as memory:
        url = f"{serve(memory)}/graphql"
        for block in queries:
            for operation in graphql.parse(block.code).definitions:
                request = {
                    "query": block.code,
                    "operationName": operation.name and operation.name.value,
                    "variables": json.loads(block.marks.get("variables", "{}")),
                }
                answer = httpx.post(url, json=request, timeout=120).json()
                said = f"Line {block.line} gives {json.dumps(answer)}"
                assert ("errors" in answer) == ("fails" in block.marks), said
                assert "errors" in answer or not [v for v in answer["data"].values() if v in (None, [])], said
            if block.shown:
                assert rounded(json.loads(block.shown)).items() <= rounded(answer).items(), said


def rounded(result):
    return json.loads(json.dumps(result), parse_float=lambda number: round(float(number), 2))


@pytest.mark.parametrize("page", WRITTEN, ids=name_of)
def test_each_block_is_valid_in_its_language(page):
    for block in blocks_of(page.read_text()):
        assert block.language in (*EXAMPLES, *PARSERS, "text", "markdown"), f"Line {block.line}"
        assert block.marks.get("not run") != "", f"Line {block.line} gives no reason."
        PARSERS.get(block.language, str)(block.code)
        if block.language == "graphql" and not block.runs:
            schema = graphql.build_schema((ROOT / "schema" / "schema.graphql").read_text())
            assert graphql.validate(schema, graphql.parse(block.code)) == []


@pytest.mark.parametrize("page", WRITTEN, ids=name_of)
def test_each_command_line_names_a_real_verb_and_real_options(page):
    assert [mistake for script in scripts_of(page) for mistake in mistakes_of_verbs(script)] == []


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in WRITTEN if "-m benchmarks" in p.read_text()], ids=name_of)
def test_each_benchmark_that_is_named_exists_and_has_those_options(page):
    assert [mistake for script in scripts_of(page) for mistake in mistakes_of_benchmarks(script)] == []
