"""A hook of MkDocs that lays the site out like the repository, so that a link works there and on GitHub."""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Keep `docs/` in each page's path. Add the README as the home page, and the files that pages link to."""
    of_theme = [file for file in files if file.src_dir != config.docs_dir]
    pending = ["README.md", *(f"docs/{file.src_uri}" for file in files if file not in of_theme)]
    found: dict[str, File] = {}
    while pending:
        path = pending.pop()
        if path in found or path.startswith("..") or not (ROOT / path).is_file():
            continue
        file = found[path] = File(path, str(ROOT), config.site_dir, config.use_directory_urls)
        if file.is_documentation_page():
            links = re.findall(r"\]\(([^)#:]+)[)#]", file.content_string)
            pending += [posixpath.normpath(posixpath.join(posixpath.dirname(path), link)) for link in links]
        elif not path.startswith("docs/"):
            # A browser shows a text, where it would download a program. A server may hide `.ci/`.
            file.dest_uri = re.sub(r"(^|/)\.", r"\1", path) + ".txt"
    return Files([*of_theme, *found.values()])
