"""Prints graphmem's speed beside its peers', as Markdown tables."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.speed import backups, chat_scale, corpus, long_chats, measure, memories, routes, scale
from benchmarks.speed.workload import Run

OF_EACH_CORPUS = {"memories": memories.measure, "scale": scale.measure, "chat-scale": chat_scale.measure}
OF_NO_CORPUS = {"backups": backups.measure, "routes": routes.measure, "long-chats": long_chats.measure}


def main() -> None:
    parser = argparse.ArgumentParser(description="Print graphmem's speed beside its peers', as tables.")
    parser.add_argument(
        "--quick", action="store_true", help="a small size and no peers: only proves that it runs"
    )
    parser.add_argument("--no-peers", action="store_true", help="measure graphmem alone")
    parser.add_argument(
        "--only",
        choices=[*OF_EACH_CORPUS, *OF_NO_CORPUS],
        action="append",
        help="run this part; may be repeated",
    )
    parser.add_argument("--corpus", choices=corpus.CORPORA, help="use this one alone")
    parser.add_argument("--arango-url", help="measure on this server, in databases of its own")
    options = parser.parse_args()
    corpora = [options.corpus] if options.corpus else ["topics"] if options.quick else corpus.CORPORA
    with tempfile.TemporaryDirectory() as folder:
        peers = not (options.quick or options.no_peers)
        run = Run(1000 if options.quick else 100_000, Path(folder), peers, options.arango_url)
        for part in options.only or [*OF_EACH_CORPUS, *OF_NO_CORPUS]:
            if part in OF_NO_CORPUS:
                measure.print_header(part)
                OF_NO_CORPUS[part](run)
                continue
            for name in corpora:
                measure.print_header(f"{part}, on {name}")
                OF_EACH_CORPUS[part](run, corpus.CORPORA[name])


if __name__ == "__main__":
    main()
