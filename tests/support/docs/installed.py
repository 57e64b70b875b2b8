"""Runs the README's examples with a graphmem that is installed elsewhere. `.ci/wheel` calls it.

python -m tests.support.docs.installed ENVIRONMENT LANGUAGE...
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
from huggingface_hub.constants import HF_HOME

from tests.support.docs.pages import ROOT, blocks_of
from tests.support.docs.reader import shows


def ask_the_demo(query, **place):
    command = ["timeout", "180", "graphmem", "demo", "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **place
    ) as demo:
        try:
            said = []
            for line in demo.stdout:
                said.append(line)
                if found := re.search(r"http://127\.0\.0\.1:\d+", line):
                    break
            else:
                sys.exit(f"The demo did not serve:\n{''.join(said)}")
            answer = httpx.post(f"{found[0]}/graphql", json={"query": query}, timeout=120).json()
        finally:
            demo.terminate()
    if "errors" in answer or not all(answer["data"].values()):
        sys.exit(f"{query} gives {answer}")
    return json.dumps(answer)


def main(environment, *languages):
    blocks = [b for b in blocks_of((ROOT / "README.md").read_text()) if b.runs and b.language in languages]
    if missing := set(languages) - {block.language for block in blocks}:
        sys.exit(f"The README has no example in {missing}.")
    with tempfile.TemporaryDirectory() as home:
        (project := Path(home, "project")).mkdir()
        variables = {n: v for n, v in os.environ.items() if not re.match("GRAPHMEM|PYTHON|CLAUDE|CODEX", n)}
        path = os.pathsep.join([str(Path(environment, "bin").absolute()), os.defpath])
        place = {"cwd": project, "env": variables | {"HOME": home, "HF_HOME": HF_HOME, "PATH": path}}
        for block in blocks:
            if block.language == "graphql":
                printed = ask_the_demo(block.code, **place)
            else:
                runner = ["python", "-c"] if block.language == "python" else ["bash", "-ec"]
                printed = subprocess.check_output([*runner, block.code], text=True, **place)
                if block.shown is not None and not shows(block.shown, printed):
                    sys.exit(f"README.md:{block.line} does not print what the page shows:\n{printed}")
            print(f"README.md:{block.line} in {Path(environment).name}: {' '.join(printed.split()):.70}")


if __name__ == "__main__":
    main(*sys.argv[1:])
