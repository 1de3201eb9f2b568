# Judges each pull request, adds each commit of the main branch to asv's history, and looks over
# the latest commits every night. It publishes nothing.
name: stepbench

on:
  pull_request:
  merge_group:
  push:
    branches: ["main"]
  schedule:
    - cron: "23 3 * * *"

# Jobs that run the repository's code can only read, and no job needs a secret.
permissions: {}

# Only a pull request's runs replace each other. In one group, GitHub would drop a waiting push.
concurrency:
  group: stepbench-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

env:
  HISTORY: stepbench-results

jobs:
  gate:
    if: github.event_name == 'pull_request' || github.event_name == 'merge_group'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - id: python
        uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cache/pip
            .asv/env
          key: stepbench-${{ runner.os }}-${{ steps.python.outputs.python-version }}-${{ hashFiles('asv.conf.json', 'benchmarks/requirements.txt', 'requirements.txt', 'constraints.txt', 'pyproject.toml', 'setup.*') }}
      - run: pip install --constraint constraints.txt '.[test]'
      - name: Run the micro-benchmarks
        run: OMP_NUM_THREADS=1 pytest tests/perf --benchmark-enable --benchmark-json "$RUNNER_TEMP/micro.json"
      - name: Compare the merge with the branch that it goes into
        env:
          BASE: ${{ github.event.merge_group.base_sha }}
        run: stepbench compare "${BASE:-HEAD^1}" HEAD --out "$RUNNER_TEMP/report" --micro "$RUNNER_TEMP/micro.json"
      - name: Show the report
        if: ${{ !cancelled() }}
        run: cat "$RUNNER_TEMP/report/report.md" >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: stepbench-report
          path: ${{ runner.temp }}/report
          overwrite: true

  # A fork's token cannot write, and its report is a stranger's text: it has the job summary only.
  comment:
    needs: gate
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: stepbench-report
      - name: Post the report, or bring the earlier comment up to date
        continue-on-error: true
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          test -s report.md || exit 0
          issues="repos/$GITHUB_REPOSITORY/issues"
          ours='.user.login == "github-actions[bot]" and (.body | startswith("# Performance gate"))'
          id=$(gh api --paginate "$issues/$NUMBER/comments" --jq ".[] | select($ours) | .id" | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$issues/comments/$id" --field body=@report.md
          else
            gh api --silent "$issues/$NUMBER/comments" --field body=@report.md
          fi

  measure:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - id: python
        uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cache/pip
            .asv/env
          key: stepbench-${{ runner.os }}-${{ steps.python.outputs.python-version }}-${{ hashFiles('asv.conf.json', 'benchmarks/requirements.txt', 'requirements.txt', 'constraints.txt', 'pyproject.toml', 'setup.*') }}
      - run: pip install --constraint constraints.txt '.[test]'
      - name: Add each commit of the push to the history
        env:
          BEFORE: ${{ github.event.before }}
        run: |
          mkdir -p .asv/results
          if git rev-parse --quiet --verify "origin/$HISTORY"; then
            git archive "origin/$HISTORY" | tar -x -C .asv/results
          fi
          # A new branch has no earlier commit, and a forced push may have dropped it.
          range='HEAD^!'
          if git cat-file -e "$BEFORE^{commit}"; then range="$BEFORE..HEAD"; fi
          # Runners differ in name and hardware, and each difference would start a new curve.
          asv machine --config asv.conf.json --machine github-actions \
            --os varies --arch varies --cpu varies --num_cpu varies --ram varies
          asv run --config asv.conf.json --machine github-actions --show-stderr "$range" ||
            echo "::warning::Some benchmarks failed."
          asv publish --config asv.conf.json
      - uses: actions/upload-artifact@v7
        with:
          name: stepbench-results
          path: .asv/results
          include-hidden-files: true
          overwrite: true
      - uses: actions/upload-artifact@v7
        with:
          name: stepbench-charts
          path: .asv/html
          include-hidden-files: true
          overwrite: true

  store:
    needs: measure
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v7
        with:
          name: stepbench-results
          path: ${{ runner.temp }}/results
      - name: Commit the results to their branch
        run: |
          for attempt in 1 2 3; do  # another push may get there first
            if git fetch origin "$HISTORY"; then
              git switch --detach FETCH_HEAD
            else
              git switch --orphan "$HISTORY-$attempt"
            fi
            cp -R "$RUNNER_TEMP/results/." .
            git add --all
            git -c user.name=github-actions -c user.email=github-actions@users.noreply.github.com \
              commit --allow-empty --message "Measure $GITHUB_SHA"
            if git push origin "HEAD:refs/heads/$HISTORY"; then exit 0; fi
          done
          exit 1

  nightly:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - id: python
        uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cache/pip
            .asv/env
          key: stepbench-${{ runner.os }}-${{ steps.python.outputs.python-version }}-${{ hashFiles('asv.conf.json', 'benchmarks/requirements.txt', 'requirements.txt', 'constraints.txt', 'pyproject.toml', 'setup.*') }}
      - run: pip install --constraint constraints.txt '.[test]'
      - uses: actions/cache@v5
        with:
          path: .asv/history
          key: stepbench-history-${{ github.run_id }}
          restore-keys: stepbench-history-
      - name: Find the changes in the last 30 commits, measuring only the new ones
        run: |
          first=$(git rev-list --first-parent --max-count 31 HEAD | tail -n 1)
          stepbench history "$first..HEAD" --out .asv/history --resume >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        with:
          name: stepbench-history
          path: .asv/history
          include-hidden-files: true
          overwrite: true
