name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, file: kirke-linux-x64 }
          - { runner: ubuntu-24.04-arm, file: kirke-linux-arm64 }
          - { runner: macos-15, file: kirke-macos-arm64 }
          - { runner: windows-2025, file: kirke-windows-x64.exe }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      FILE: ${{ matrix.file }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: npm ci
      # Not `npm run build`: that would embed the Node from npm's packages, and this is the official one.
      - name: Build
        run: |
          mkdir dist
          cp "$(node build/build.ts)" "dist/$FILE"
      - name: Try it outside the checkout
        run: |
          kirke="$PWD/dist/$FILE"
          cd "$RUNNER_TEMP"
          "$kirke" init trial
          cd trial
          "$kirke"
          "$kirke" test
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.file }}
          path: dist/${{ matrix.file }}

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum kirke-* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" kirke-* SHA256SUMS --repo "$GITHUB_REPOSITORY" --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
