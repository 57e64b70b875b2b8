import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from graphmem.cli import main

PLAN = ["read the logs", "diff the last release", "roll back", "close the incident"]
PLANNER = Path(__file__).parents[2] / "examples" / "planner.py"


@pytest.mark.slow
def test_the_demo_shows_the_quick_fix_losing_and_leaves_the_users_store_alone(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRAPHMEM_DB", "mine.db")
    with pytest.raises(SystemExit) as stopped:
        main(["demo", "--no-serve"])
    assert not stopped.value.code
    shown = capsys.readouterr().out
    assert 'By immediate reward, you would "restart the pods"' in shown
    assert re.search(".*".join(["Its plan", *PLAN, "No one incident took this whole path"]), shown, re.DOTALL)
    assert re.search("generated.*habit: Calling `send_voucher`.*The advice helps", shown, re.DOTALL)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_the_served_demo_answers_its_own_query_and_the_planner_and_cleans_up(tmp_path):
    command = [sys.executable, "-c", "from graphmem.cli import main; main()", "demo", "--port", "0"]
    variables = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables) as demo:
        try:
            url = next(line for line in demo.stdout if "/graphql" in line).split()[-1]
            query = next(line for line in demo.stdout if line.strip())
            answer = httpx.post(url, json={"query": query}, timeout=60).json()
            walked = subprocess.check_output([sys.executable, PLANNER, "--url", url], text=True)
            assert list(tmp_path.glob("graphmem-demo-*"))
        finally:
            demo.send_signal(signal.SIGTERM)
    assert [step["action"] for step in answer["data"]["plan"]["steps"]] == PLAN
    assert re.findall(r"take '(.*)'", walked) == PLAN
    assert demo.returncode == 0
    assert not list(tmp_path.glob("graphmem-demo-*"))
