# Copy this to .github/workflows/, and drill.yaml to the top of your repository.
# It runs the base branch and the pull request in turn on one machine, and fails
# on a regression. Set the repository variable CACHEDRILL_REPOSITORY to the
# OWNER/NAME of your copy of cachedrill.
name: cachedrill

on: pull_request

permissions:
  contents: read

jobs:
  regression:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    services:
      redis:
        image: redis:7
        ports: ["127.0.0.1:6379:6379"]
        options: --health-cmd "redis-cli ping" --health-interval 2s
    steps:
      - uses: actions/checkout@v5
        with:
          path: new
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.CACHEDRILL_REPOSITORY }}
          path: cachedrill
      - uses: actions/setup-go@v6
        with:
          go-version-file: cachedrill/go.mod
          cache-dependency-path: cachedrill/go.sum
      - name: Install cachedrill
        run: go install -C cachedrill ./cmd/cachedrill && sudo apt-get update -qq && sudo apt-get install -y -qq redis-tools

      - name: Build both sides # put your own build here
        run: make -C base && make -C new

      - name: Drill them
        # Only bad input stops here: a failed or invalid run is for the next step to judge.
        run: cachedrill run new/drill.yaml --repeat 5 --allow-expire --out result || [ $? != 2 ]
      - name: Compare them
        run: cachedrill compare result:base result:new --markdown "$GITHUB_STEP_SUMMARY" --junit result/compare.xml
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: cachedrill
          path: result
