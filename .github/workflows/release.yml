name: release

on:
  push:
    tags: ["v*"]
  # Builds and tries everything, and publishes nothing.
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest runners, so that the binaries ask for an old glibc.
          - { platform: linux-x64, runner: ubuntu-22.04 }
          - { platform: linux-arm64, runner: ubuntu-22.04-arm }
          - { platform: mac-x64, runner: macos-15-intel }
          - { platform: mac-arm64, runner: macos-15 }
          - { platform: windows-x64, runner: windows-2022, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    env:
      BINARY: minimq${{ matrix.suffix }}
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable --no-self-update && rustup default stable
      - run: cargo build --release --locked
      - name: Run it, in paths with a space and Chinese characters
        run: cargo test --release --locked --test config --test transfer
      - name: Pack it
        run: |
          mkdir dist
          cp LICENSE README.md target/release/
          cd target/release
          case "$PLATFORM" in
            windows-*) 7z a "../../dist/minimq-$PLATFORM.zip" "$BINARY" LICENSE README.md ;;
            *) tar -czf "../../dist/minimq-$PLATFORM.tar.gz" "$BINARY" LICENSE README.md ;;
          esac
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist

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
      - run: sha256sum minimq-* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes minimq-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
