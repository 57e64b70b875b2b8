"""Tells what a person typed from what a coding agent's program wrote, and reads Codex's tool outputs.

A user's words become standing advice, so a text that is in doubt counts as the program's. Hooks load this
module on each event, so it imports only the standard library.
"""

import json
import re
from typing import NamedTuple

_OPENING = re.compile(r"<([A-Za-z][\w:-]{0,60})(?:\s[^<>]{0,1000})?>")
_CLOSING = re.compile(r"</([A-Za-z][\w:-]{0,60})(?:\s[^<>]{0,100})?>")
# Both programs name their tags in several words, which HTML's own elements never are.
_PROGRAMS_TAG = re.compile(r"[a-z]+(?:[_-][a-z]+)+")
# These stand beside typed words. Any other tag of a program opens a text that is all its own.
_ATTACHMENT = re.compile(r"system-reminder|ide_\w+|pasted[_-]\w+|in-app-browser-context|image")

_CLAUDES_NOTICE = re.compile(
    r"""Caveat:\ The\ messages\ below | \[Request\ interrupted | \[SYSTEM\ NOTIFICATION | \[Image:
    | This\ session\ is\ being\ continued\ from | Continue\ from\ where\ you\ left\ off\.\Z
    | [A-Z][\w:]+\ hook\ (?:feedback|success|blocking\ error|additional\ context)
    | Operation\ stopped\ by\ hook
    | Base\ directory\ for\ this\ skill: | Unknown\ (?:slash\ command|skill): | Tool\ loaded\.\Z
    | Implement\ the\ following\ plan:\n | Another\ Claude\ session\ sent""",
    re.VERBOSE,
)
_COMMAND_NAME = re.compile(r"<command-name>\s*([^<\s]{1,200})")

_CODEXS_NOTICE = re.compile(
    r"""\#\ AGENTS\.md\ instructions | Generate\ a\ file\ named\ AGENTS\.md\ that\ serves
    | Another\ language\ model\ started\ to\ solve | A\ previous\ agent\ produced\ the\ plan
    | PLEASE\ IMPLEMENT\ THIS\ PLAN: | Message\ Type:\ [A-Z_]+\n | \{"author":
    | Warning:\ (?:apply_patch\ was|The\ maximum\ number\ of\ unified|Your\ account\ was)""",
    re.VERBOSE,
)
_EDITORS_PREAMBLE = ("# Context from my IDE setup:", "# Files mentioned by the user:")
_REQUEST_HEADING = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
_SECTION = re.compile(r"^#{2,3} \S", re.MULTILINE)
# Spec Kit's prompt files quote their arguments so.
_ARGUMENTS = re.compile(r"^## User Input\s+```text\n(.*?)\n?^```$", re.MULTILINE | re.DOTALL)

_STOPPED = re.compile(
    r"""(?:Exit\ code\ \d+\n)?\[(?:Request|Tool\ call)\ interrupted | Interrupted\ by\ user
    | The\ user\ doesn't\ want\ to\ (?:proceed|take) | The\ agent\ proposed\ a\ plan\ that\ was\ rejected
    | Permission\ to\ use\ [\s\S]{1,20000}?\ (?:has\ been\ |was\ |auto-)+denied
    | Permission\ for\ this\ (?:tool|action)
    | Claude\ requested\ permissions\ to | This\ (?:Bash\ )?command\ [^\n]{0,100}requires?\ approval
    | <tool_use_error>(?:Sibling\ tool\ call\ errored|Cancelled:)
    | (?:exec\ command|patch)\ rejected\b | user\ (?:rejected|cancelled)\ MCP\ tool\ call | aborted\Z
    | (?:Wall\ time:[^\n]{1,40}\n)?aborted\ by\ user
    | (?:exec_command\ failed|execution\ error)[^\n]{0,2000}\bRejected\(""",
    re.VERBOSE,
)

# The lines above a command's output. They have a time and a random id, which would make every state new.
_HEADER = re.compile(
    r"""(?:(?:
        (?:Exit\ code:|Process\ exited\ with\ code)\ (?P<code>-?\d{1,9})
        | (?:Process\ running\ with\ session|Script\ running\ with\ cell)\ ID\ (?P<process>\S+)
        | Script\ (?P<script>completed|failed|terminated)
        | (?:Chunk\ ID|Wall\ time|Original\ token\ count|Total\ output\ lines)\b.*
    )\n){1,8}Output:\n?""",
    re.VERBOSE,
)
_NOT_STARTED = re.compile(
    r"""apply_patch\ verification\ failed | (?:exec_command|write_stdin)\ failed | execution\ error:
    | failed\ to\ parse\ function\ arguments | failed\ in\ sandbox | unsupported\ (?:custom\ tool\ )?call:""",
    re.VERBOSE,
)


class CodexOutput(NamedTuple):
    """A tool's output without its header. `process` is the id by which Codex polls what is still running."""

    text: str
    failed: bool | None = None
    exit_code: int | None = None
    process: str | None = None


def typed_in_claude_code(text: str) -> str:
    """What the person typed in one of Claude Code's prompts, or an empty text.

    >>> typed_in_claude_code("<ide_opened_file>a.py</ide_opened_file>Rename it")
    'Rename it'
    >>> typed_in_claude_code("<command-name>/fix</command-name><command-args>the parser</command-args>")
    '/fix the parser'
    """
    text = text.strip()
    if text.startswith(("<command-name>", "<command-message>")) and (name := _COMMAND_NAME.search(text)):
        arguments = text.partition("<command-args>")[2].partition("</command-args>")[0]
        return f"{name[1]} {_outside_tags(arguments)}".strip()
    text = _outside_tags(text)
    return "" if _CLAUDES_NOTICE.match(text) else text


def typed_in_codex(text: str) -> str:
    """What the person typed in one of Codex's prompts, or an empty text.

    >>> typed_in_codex("# Context from my IDE setup:\\n## Open tabs:\\n## My request for Codex:\\nRename it")
    'Rename it'
    """
    text = text.strip()
    if text.startswith("<"):
        text = _outside_tags(text)
    if text.startswith("#") and not _CODEXS_NOTICE.match(text):
        # The last heading counts, since a selection from a file may hold one too.
        text = _REQUEST_HEADING.split(text)[-1]
    text = _outside_tags(text)
    if _CODEXS_NOTICE.match(text) or text.startswith(_EDITORS_PREAMBLE):
        return ""
    return _outside_document(text)


def is_stop_notice(result: str) -> bool:
    """Whether a result is Claude Code's or Codex's notice that a call was rejected, denied or interrupted."""
    return bool(_STOPPED.match(result))


def codex_output(output: object) -> CodexOutput:
    """All that a Codex tool's output tells. It is a text, a list of blocks, or an object.

    >>> codex_output("Wall time: 0.1 seconds\\nProcess exited with code 2\\nOutput:\\nno rule")[:2]
    ('no rule', True)
    """
    if (fields := _fields_of(output)) is not None:
        text = _text_of(fields.get("output", fields.get("content")))
        if (code := _exit_code_in(fields)) is not None:
            return CodexOutput(text, code != 0, code)
        found, is_refused = _in_text(text), fields.get("success") is False or fields.get("isError") is True
        return found._replace(failed=is_refused) if found.failed is None else found
    return _in_text(_text_of(output))


def _in_text(text: str) -> CodexOutput:
    if not (header := _HEADER.match(text)):
        failed = False if is_stop_notice(text) else True if _NOT_STARTED.match(text) else None
        return CodexOutput(text, failed)
    body = text[header.end() :]
    if header["code"]:
        return CodexOutput(body, int(header["code"]) != 0, int(header["code"]))
    # A script completes although a command in it fails.
    return CodexOutput(body, True if header["script"] == "failed" else None, process=header["process"])


def _outside_tags(text: str) -> str:
    """A text without the program's tagged blocks.

    A block ends at the last closing tag of its name, so that a file which it quotes cannot end it early.
    """
    text = text.strip()
    ends = {closing[1]: closing.end() for closing in _CLOSING.finditer(text)}
    kept, done, has_words = list[str](), 0, False
    for tag in _OPENING.finditer(text):
        name, start, end = tag[1], tag.start(), ends.get(tag[1], 0)
        if start < done:
            continue
        kept.append(text[done:start])
        done, has_words = start, has_words or bool(kept[-1].strip())
        is_programs, starts_line = _PROGRAMS_TAG.fullmatch(name), text[start - 1 : start] == "\n"
        if end > start and (_ATTACHMENT.fullmatch(name) or (is_programs and has_words and starts_line)):
            done = end
        elif not has_words and (is_programs or end == len(text) or tag.end() == len(text)):
            return ""
    return "".join([*kept, text[done:]]).strip()


def _outside_document(text: str) -> str:
    """What stands before a Markdown document, if the text has one.

    Codex logs a prompt file as if it were typed, and only its sections give it away.
    """
    sections = [section.start() for section in _SECTION.finditer(text)]
    if len(sections) < 2:
        return text
    if arguments := _ARGUMENTS.match(text, sections[0]):
        return arguments[1].strip()
    return "" if text.startswith(("#", "---")) else text[: sections[0]].strip()


def _fields_of(output: object) -> dict[str, object] | None:
    """The output's fields, if it is an object that tells the outcome, or such an object's JSON."""
    if isinstance(output, str) and output.startswith('{"output"'):
        try:
            output = json.loads(output)
        except (ValueError, RecursionError):
            return None
    if not isinstance(output, dict) or output.keys().isdisjoint(("output", "content")):
        return None
    has_flag = any(isinstance(output.get(name), bool) for name in ("success", "isError"))
    return output if has_flag or _exit_code_in(output) is not None else None


def _exit_code_in(fields: dict[str, object]) -> int | None:
    metadata = fields.get("metadata")
    code = (metadata if isinstance(metadata, dict) else fields).get("exit_code")
    return code if isinstance(code, int) else None


def _text_of(output: object) -> str:
    if output is None or isinstance(output, str):
        return output or ""
    if isinstance(output, list) and all(isinstance(block, dict) and "type" in block for block in output):
        texts = [block["text"] for block in output if isinstance(block.get("text"), str)]
        return "\n".join([*(text.removesuffix("\n") for text in texts[:-1]), *texts[-1:]])
    return json.dumps(output, ensure_ascii=False, default=str)
