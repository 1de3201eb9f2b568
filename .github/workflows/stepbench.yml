# Judges each pull request. On the main branch, adds to asv's history and publishes it, for which
# GitHub Pages must be set to deploy from GitHub Actions.
name: stepbench

on:
  pull_request:
  push:
    branches: ["main"]

# Jobs that run the repository's code can only read, and no job needs a secret.
permissions: {}

concurrency:
  group: stepbench-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  HISTORY: stepbench-results

jobs:
  gate:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install --constraint constraints.txt '.[test]'
      - name: Run the micro-benchmarks
        run: OMP_NUM_THREADS=1 pytest tests/perf --benchmark-enable --benchmark-json "$RUNNER_TEMP/micro.json"
      - name: Compare the merge with the branch that it goes into
        run: stepbench compare HEAD^1 HEAD --allow-incomparable --out "$RUNNER_TEMP/report" --micro "$RUNNER_TEMP/micro.json"
      - name: Show the report
        if: ${{ !cancelled() }}
        run: cat "$RUNNER_TEMP/report/report.md" >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: stepbench-report
          path: ${{ runner.temp }}/report

  measure:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install --constraint constraints.txt '.[test]'
      - name: Add this commit to the history
        run: |
          mkdir -p .asv/results
          if git rev-parse --quiet --verify "origin/$HISTORY"; then
            git archive "origin/$HISTORY" | tar -x -C .asv/results
          fi
          # Runners differ in name and hardware, and each difference would start a new curve.
          asv machine --config asv.conf.json --machine github-actions \
            --os varies --arch varies --cpu varies --num_cpu varies --ram varies
          asv run --config asv.conf.json --machine github-actions --show-stderr 'HEAD^!' ||
            echo "::warning::Some benchmarks failed."
          asv publish --config asv.conf.json
      - uses: actions/upload-artifact@v4
        with:
          name: stepbench-results
          path: .asv/results
          include-hidden-files: true
      - uses: actions/upload-pages-artifact@v4
        with:
          path: .asv/html

  store:
    needs: measure
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: stepbench-results
          path: ${{ runner.temp }}/results
      - name: Commit the results to their branch
        run: |
          if git fetch origin "$HISTORY"; then
            git switch --detach FETCH_HEAD
          else
            git switch --orphan "$HISTORY"
          fi
          cp -R "$RUNNER_TEMP/results/." .
          git add --all
          git -c user.name=github-actions -c user.email=github-actions@users.noreply.github.com \
            commit --allow-empty --message "Measure $GITHUB_SHA"
          git push origin "HEAD:refs/heads/$HISTORY"

  publish:
    needs: measure
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v4
