name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # The runners have Docker and Podman, so a test that would fall back to a stand-in fails instead.
  EXPECT_CONTAINER_ENGINE: "1"

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        # Tests that make namespaces or switch users need root. The other job shows that nothing else does.
        include:
          - { node: 20, user: root }
          - { node: 22, user: runner }
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with: { node-version: "${{ matrix.node }}" }
      - uses: mamba-org/setup-micromamba@v2
      - run: docker pull docker.io/library/node:22-alpine
      - run: sudo --user ${{ matrix.user }} env "PATH=$PATH" EXPECT_CONTAINER_ENGINE=1 EVERY_INSTALL=1 .ci/run

  podman:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    env:
      TESTCONTAINERS_RYUK_DISABLED: "true"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with: { node-version: 22 }
      - run: npm ci --no-audit --no-fund
      - name: Serve rootless Podman's API
        run: |
          systemctl --user start podman.socket
          echo "DOCKER_HOST=unix://$XDG_RUNTIME_DIR/podman/podman.sock" >> "$GITHUB_ENV"
          podman pull docker.io/library/node:22-alpine
      - run: npx vitest run test/services/host/runtime-contract.slow.test.ts test/e2e/dev-containers.test.ts

  compose:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    env:
      COMPOSE_FILE: deploy/compose.yaml
      STADION_KUBECONFIG: stadion-cluster/kubeconfig
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with: { node-version: 22 }
      - run: npm ci --no-audit --no-fund
      - run: docker build -f deploy/Dockerfile --target example-game .
      - name: Run a match on the three-node cluster
        run: |
          npx stadion init --nats nats-0,nats-1,nats-2 --gateway localhost
          docker compose up --detach --wait
          STADION_JOIN=$(npx stadion credential create hosts --role join) docker compose up --detach agent
          npx stadion apply -f deploy/examples/fleet.yaml
          npx stadion allocate example --wait 60
      - if: failure()
        run: docker compose --profile trial logs
