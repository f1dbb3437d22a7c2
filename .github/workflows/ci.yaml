name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: Debian ${{ matrix.debian }}
    strategy:
      fail-fast: false
      matrix:
        include:
          # Formatters and linters change their verdicts between versions, so only Debian 12's judge the code.
          - debian: 12
            command: .ci/run
          - debian: 13
            command: tests/run
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    # The image tests start containers of their own, hence --privileged, and overlay storage can't sit on the
    # container's own overlay, hence the volume.
    container:
      image: debian:${{ matrix.debian }}
      options: --privileged --init --volume /tmp
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: ${{ matrix.command }}
