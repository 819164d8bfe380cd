name: test
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 100
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install flask
      - name: Raise the inotify limits, as kind needs for several nodes
        run: sudo sysctl fs.inotify.max_user_instances=1024 fs.inotify.max_user_watches=524288
      # Without CI set, a test that needs root, to mount a small disk, is skipped and not failed.
      - run: env -u CI go test -timeout 90m ./...
