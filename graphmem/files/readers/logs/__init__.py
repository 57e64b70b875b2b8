"""A small reader for each format of agent log. Each turns a log's rows into plain runs."""

from graphmem.files.readers.logs import (
    adk,
    atif,
    bedrock,
    claude_code,
    codex,
    gemini,
    inspect_ai,
    responses,
    sharegpt,
    swe_agent,
    tau2,
    vercel,
)
from graphmem.files.readers.logs.format import Format, by_record

FORMATS = [
    Format("Claude Code", claude_code.holds, claude_code.read),
    Format("Codex", codex.holds, codex.read),
    by_record("SWE-agent", swe_agent.holds, swe_agent.runs),
    by_record("ATIF", atif.holds, atif.runs),
    by_record("tau2-bench", tau2.holds, tau2.runs),
    by_record("Inspect", inspect_ai.holds, inspect_ai.runs),
    by_record("ShareGPT", sharegpt.holds, sharegpt.runs),
    by_record("Responses", responses.holds, responses.runs),
    by_record("ADK", adk.holds, adk.runs),
    by_record("Gemini", gemini.holds, gemini.runs),
    by_record("Bedrock", bedrock.holds, bedrock.runs),
    by_record("Vercel AI SDK", vercel.holds, vercel.runs),
]

# The lists in which one object has a whole benchmark's runs.
LISTS = ("simulations", "samples")
