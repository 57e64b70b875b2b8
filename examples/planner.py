"""A planner that walks the state graph over HTTP, with nothing but the standard library.

    graphmem demo                  # in one terminal
    python examples/planner.py     # in another

At each step it reads a state's actions and their successors, takes the best action, and follows its likeliest
outcome. A live agent would act instead, and ask again about the state that it then finds itself in.
"""

import argparse
import json
import os
import sys
import urllib.error
import urllib.request

SUCCESSORS = """
query ($policy: String!, $text: String, $key: String) {
  state(policy: $policy, text: $text, stateKey: $key, nearest: true) {
    text
    key
    actions { action value outcomes { probability unfinished state { text key } } }
  }
}
"""


def ask(url, query, **variables):
    headers = {"Content-Type": "application/json"}
    if token := os.environ.get("GRAPHMEM_READ_TOKEN") or os.environ.get("GRAPHMEM_TOKEN"):
        headers["Authorization"] = f"Bearer {token.strip()}"
    request = urllib.request.Request(
        url, json.dumps({"query": query, "variables": variables}).encode(), headers
    )
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            answer = json.load(response)
    except urllib.error.URLError as error:
        sys.exit(f"No answer from {url}: {error.reason}. Check that graphmem serves there, and the token.")
    if "errors" in answer:
        sys.exit(answer["errors"][0]["message"])
    return answer["data"]


def walk(url, policy, situation):
    """Print each step, and give the reason for stopping. Stored text is printed quoted and escaped."""
    place, visited = {"text": situation, "key": None}, set()
    while True:
        state = ask(url, SUCCESSORS, policy=policy, **place)["state"]
        if not state or not state["actions"]:
            return "Nothing is known from here."
        if (state["text"], state["key"]) in visited:
            return "The best path loops."
        visited.add((state["text"], state["key"]))

        best, *others = state["actions"]  # Best first, and their outcomes likeliest first.
        outcome = best["outcomes"][0]
        print(f"In {state['text']!r}")
        print(f"  take {best['action']!r}, worth {best['value']:.2f}")
        for other in others:
            print(f"  not  {other['action']!r}, worth {other['value']:.2f}")
        if outcome["state"] is None:
            return "Nobody saw what followed." if outcome["unfinished"] else "The episode ends."
        print(f"  which {outcome['probability']:.0%} of the time leads on:")
        place = outcome["state"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("situation", nargs="?", default="Checkout has been failing since today's deploy")
    parser.add_argument("--url", default="http://127.0.0.1:8000/graphql")
    parser.add_argument("--policy", default="default")
    options = parser.parse_args()
    print(walk(options.url, options.policy, options.situation))


if __name__ == "__main__":
    main()
