# `make docs` builds the site. Paths in `nav` start at the repository's root: see tools/site_files.py.
site_name: graphmem
site_description: Experience memory for AI agents
hooks: [tools/site_files.py]
watch: [README.md, CHANGELOG.md]

theme:
  name: material
  font: false # Else each page would load fonts from another host.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

plugins:
  - search:
      separator: '[\s\-.,:()`]+' # So that "advise" finds `Policy.advise`.

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } # As on GitHub.

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: README.md
  - Contents: docs/index.md
  - Tutorial: docs/tutorial.md
  - Glossary: docs/glossary.md
  - How to:
      - docs/how-to/install.md
      - docs/how-to/coding-agents.md
      - docs/how-to/chat-agents.md
      - docs/how-to/planners.md
      - docs/how-to/connect.md
      - docs/how-to/logs.md
      - docs/how-to/episodes.md
      - docs/how-to/wrong-advice.md
      - docs/how-to/lessons.md
      - docs/how-to/memrl.md
      - docs/how-to/rules.md
      - docs/how-to/analysis.md
      - docs/how-to/report.md
      - docs/how-to/explorer.md
      - docs/how-to/arangodb-ui.md
      - docs/how-to/backups.md
      - docs/how-to/deployment.md
      - docs/how-to/tenants.md
      - docs/how-to/contributing.md
  - Reference:
      - Python:
          - docs/reference/python.md
          - docs/reference/generated/python.md
          - docs/reference/generated/records.md
          - docs/reference/client.md
          - docs/reference/generated/client.md
          - docs/reference/generated/adapters.md
      - GraphQL:
          - docs/reference/graphql.md
          - docs/reference/generated/graphql.md
      - Command line:
          - docs/reference/cli.md
          - docs/reference/generated/cli.md
      - MCP:
          - docs/reference/mcp.md
          - docs/reference/generated/mcp.md
      - docs/reference/chats.md
      - docs/reference/files.md
      - docs/reference/sessions.md
      - docs/reference/hooks.md
      - docs/reference/traces.md
      - docs/reference/operations.md
      - docs/reference/arangodb.md
      - docs/reference/compatibility.md
  - Explanation:
      - docs/explanation/values.md
      - docs/explanation/routes.md
      - docs/explanation/learning.md
      - docs/explanation/chats.md
      - docs/explanation/outcomes.md
      - docs/explanation/fixes.md
      - docs/explanation/lessons.md
      - docs/explanation/report.md
      - docs/explanation/storage.md
      - docs/explanation/architecture.md
  - Measurements:
      - docs/measurements/live.md
      - docs/measurements/coding-agents.md
      - docs/measurements/chats.md
      - docs/measurements/planners.md
      - docs/measurements/lessons.md
      - docs/measurements/report.md
      - docs/measurements/speed.md
      - docs/measurements/trials.md
  - Changelog: CHANGELOG.md
