name: Promises

# CI plays the same few histories each time. This plays many new ones.
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  long-run:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      PROMISES_STEPS: "20000"
      PYTHONHASHSEED: "0" # so that a printed history replays as it ran
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make sync
      - run: .venv/bin/pytest -n 2 --dist loadfile -rP tests/promises
