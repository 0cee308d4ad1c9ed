# A tag such as v0.1.0 becomes a release, if every package passes its tests.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - name: The tag is the version in CMakeLists.txt and pyproject.toml
        run: |
          grep -F "project(skiff VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt
          grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" pyproject.toml

  test:
    needs: version
    uses: ./.github/workflows/test.yml

  publish:
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: {pattern: dist-*, path: dist, merge-multiple: true}
      - name: Publish the packages and their checksums
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          rm -r jni # the jar holds these
          sha256sum -- * >../SHA256SUMS
          changes=$GITHUB_SERVER_URL/$GH_REPO/blob/$GITHUB_REF_NAME/CHANGELOG.md
          gh release create "$GITHUB_REF_NAME" --verify-tag --title "Skiff ${GITHUB_REF_NAME#v}" \
            --notes "See [the changelog]($changes)." ./* ../SHA256SUMS
