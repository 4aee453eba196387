name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # The test node needs root, and a kernel that it may make namespaces in.
    container:
      image: rust:1.95-bookworm
      options: --privileged --volume /cache
    env:
      QC_CACHE: /cache
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: apt-get update && apt-get install --yes python3-venv && rustup component add clippy rustfmt
      - run: make test

  dist:
    if: github.ref_type == 'tag'
    needs: test
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container:
      image: rust:1.95-bookworm
      options: --privileged --volume /cache
    env:
      QC_CACHE: /cache
    steps:
      - uses: actions/checkout@v4
      - run: grep -qx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: apt-get update && apt-get install --yes python3-venv
      - shell: bash
        run: make install-check QC_PROFILE=release REGISTRY="ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" ARGS='archives wheel chart'
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.runner }}
          path: /cache/dist/release/

  qc-for-macos:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 build --locked --release -p querycluster-cli
          tar -czf "qc-$(uname -s)-$(uname -m).tar.gz" LICENSE -C target/release qc kubectl-qc
      - uses: actions/upload-artifact@v4
        with:
          name: qc-for-macos
          path: qc-*.tar.gz

  release:
    needs: [dist, qc-for-macos]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
      id-token: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: artifacts
      - run: |
          # Each architecture has made the same chart.
          cp artifacts/*/*.tar* artifacts/*/*.whl artifacts/dist-ubuntu-24.04/*.tgz .
          registry="ghcr.io/${GITHUB_REPOSITORY_OWNER,,}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for name in querycluster querycluster-operator; do
            image="$registry/$name:${GITHUB_REF_NAME#v}"
            for machine in x86_64 aarch64; do
              skopeo copy "docker-archive:$name-$machine.image.tar" "docker://$image-$machine"
            done
            docker buildx imagetools create --tag "$image" "$image-x86_64" "$image-aarch64"
          done
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push querycluster-operator-*.tgz "oci://$registry/charts"
          gh release create "$GITHUB_REF_NAME" --generate-notes ./*.tar.gz ./*.whl ./*.tgz
          mkdir dist && cp ./*.whl dist/
      - uses: pypa/gh-action-pypi-publish@release/v1
