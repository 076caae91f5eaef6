# Copy this to .github/workflows/. It expects three things in your repository:
#   requirements.txt    which installs explanation-bench and whatever your model needs
#   gate.yaml           your suite
#   baselines/gate/     from: bench report runs/gate --baseline-out baselines/gate
name: Explanations

on:
  pull_request:
  push:
    branches: [main] # Pull requests start from the cache that this branch saves.

permissions:
  contents: read

concurrency:
  group: explanations-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      BENCH_CACHE: .bench-cache
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - run: python -m pip install --requirement requirements.txt

      # Entries are keyed by their content, so the newest cache is always safe to start from.
      - uses: actions/cache/restore@v4
        with:
          path: .bench-cache
          key: bench-${{ runner.os }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: bench-${{ runner.os }}-

      # A run that outlasts its budget fails the gate, and the next attempt goes on from the cache.
      - name: Run and compare
        run: bench run gate.yaml --baseline baselines/gate --out runs/gate --budget 45m

      - name: Write the job summary
        if: ${{ !cancelled() && hashFiles('runs/gate/comparison.md') != '' }}
        run: cat runs/gate/comparison.md >> "$GITHUB_STEP_SUMMARY"
      # Not the HTML files or the gallery: they hold small copies of your images, which may be private.
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: explanations
          path: |
            runs/gate/comparison.json
            runs/gate/comparison.xml
            runs/gate/leaderboard.*
      - name: Prune the cache
        if: ${{ !cancelled() }}
        run: bench cache --prune --older-than 30
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: .bench-cache
          key: bench-${{ runner.os }}-${{ github.run_id }}-${{ github.run_attempt }}
