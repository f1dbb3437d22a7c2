name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    # Debian 12 is the tested platform. The image tests start containers of their own, hence --privileged,
    # and overlay storage can't sit on the container's own overlay, hence the volume.
    container:
      image: debian:12
      options: --privileged --init --volume /tmp
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
