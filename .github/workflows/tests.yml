name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  lint:
    name: Lint, types, layers and the manual's site
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make lint docs

  real-server:
    name: Tests and containers on the real image
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      - name: Make up this run's secrets
        run: |
          password=$(openssl rand -hex 16)
          token=$(openssl rand -hex 16)
          echo "::add-mask::$password"
          echo "::add-mask::$token"
          printf 'GRAPHMEM_ARANGO_PASSWORD=%s\nGRAPHMEM_TOKEN=%s\n' "$password" "$token" > .env
          echo "GRAPHMEM_TEST_ARANGO_PASSWORD=$password" >> "$GITHUB_ENV"

      - name: Start ArangoDB
        run: docker compose up --detach --wait arangodb

      - name: Test on both stores
        run: make test test-slow
        env:
          GRAPHMEM_TEST_ARANGO_URL: http://127.0.0.1:8529

      - name: Build and start the API
        run: |
          docker compose up --detach --build --wait
          docker compose exec -T api graphmem doctor

      - name: Show the containers' logs
        if: failure()
        run: docker compose logs

  lowest-versions:
    name: All tests on the lowest declared versions
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make test-lowest
