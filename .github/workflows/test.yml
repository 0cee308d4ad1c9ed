# Builds and tests every package, on its own system where GitHub has one. Each job keeps its packages
# as an artifact named dist-*, so a release holds the very files that were tested.
name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

env:
  SKIFF_FULL: ${{ github.event_name == 'pull_request' && '0' || '1' }}
  MODEL: build/data/paddle/shufflenet_v2_imagenet
  LABELS: build/data/labels/imagenet1k.txt
  PHOTO: build/data/images/pelican.jpg

jobs:
  # The scripts are written for Debian 12, and this image of it has git.
  linux:
    runs-on: ubuntu-24.04
    container: buildpack-deps:bookworm
    env:
      SKIFF_FULL: "0"
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/debian
      - run: scripts/fetch_data --imagenet
      - run: bash .ci/run

  # The one model that the packages' tests run. Fetching it takes tools that not every runner has.
  classifier:
    runs-on: ubuntu-24.04
    container: buildpack-deps:bookworm
    steps:
      - uses: actions/checkout@v5
      - run: scripts/fetch_data "${MODEL#build/data/}" "${LABELS#build/data/}" "${PHOTO#build/data/}"
      - uses: actions/upload-artifact@v4
        with: {name: classifier, path: build/data, retention-days: 1}

  wheel:
    needs: classifier
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: buildpack-deps:bookworm
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/debian
      - uses: actions/download-artifact@v4
        with: {name: classifier, path: build/data}
      - run: scripts/test --target wheel # which first writes the wheels
      - name: Add libexif's sources, as its licence asks
        if: runner.arch == 'X64'
        run: tar -czf dist/libexif-sources.tar.gz -C build/package-sources exif
      - uses: actions/upload-artifact@v4
        with: {name: "dist-wheel-${{ runner.arch }}", path: dist, if-no-files-found: error}

  emulated:
    needs: classifier
    strategy:
      fail-fast: false
      matrix:
        target: [armv7, riscv64]
    runs-on: ubuntu-24.04
    container: buildpack-deps:bookworm
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v4
        with: {name: classifier, path: build/data}
      - run: scripts/package ${{ matrix.target }}
      - run: scripts/test --target ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with: {name: "dist-${{ matrix.target }}", path: dist, if-no-files-found: error}

  mingw:
    needs: classifier
    runs-on: ubuntu-24.04
    container: buildpack-deps:bookworm
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/debian
      - uses: actions/download-artifact@v4
        with: {name: classifier, path: build/data}
      - run: scripts/package windows
      - run: scripts/test --target windows
      - uses: actions/upload-artifact@v4
        with: {name: dist-windows, path: dist, if-no-files-found: error}
      - uses: actions/upload-artifact@v4
        with: {name: windows-suites, path: build/windows/tests/*/*_test.exe, retention-days: 1}

  jar:
    needs: mingw
    runs-on: ubuntu-24.04
    container: buildpack-deps:bookworm
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/debian
      - uses: actions/download-artifact@v4
        with: {name: classifier, path: build/data}
      - uses: actions/download-artifact@v4
        with: {name: dist-windows, path: dist}
      # Each run adds its library to those in dist/jni, and the jar takes them all.
      - run: SKIFF_ARCH=aarch64 scripts/package jar
      - run: scripts/test --target jar
      - uses: actions/upload-artifact@v4
        with:
          name: dist-jar
          path: |
            dist/*.jar
            dist/*.pom
          if-no-files-found: error

  # What MinGW built, on Windows itself.
  windows:
    needs: [mingw, jar]
    runs-on: windows-2022
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v4
        with: {name: classifier, path: build/data}
      - uses: actions/download-artifact@v4
        with: {pattern: "dist-{windows,jar}", path: dist, merge-multiple: true}
      - uses: actions/download-artifact@v4
        with: {name: windows-suites, path: build/suites}
      - uses: actions/setup-java@v5
        with: {distribution: temurin, java-version: "17"}
      - uses: actions/setup-python@v6
        with: {python-version: "3.13"}
      - name: The suites
        run: |
          build/suites/windows/windows_test.exe --gtest_brief=1
          SKIFF_FULL=0 build/suites/conformance/conformance_test.exe --gtest_brief=1 --gtest_filter='-opencl*'
      - name: The command
        run: |
          unzip -q dist/skiff-*-windows-x86_64.zip -d build/zip
          mv build/zip/skiff-* build/zip/skiff
          build/zip/skiff/bin/skiff.exe classify "$MODEL" "$PHOTO" --labels "$LABELS" --top 1 | grep -w pelican
      - name: The wheel
        run: |
          python -m pip install dist/skiff-*-abi3-win_amd64.whl
          python examples/classify.py "$MODEL" "$LABELS" "$PHOTO" | grep '^1.00 pelican'
          python tests/pictures/check.py | grep '^14 pages'
          skiff classify "$MODEL" tests/pictures/card.pdf
      - name: The jar, with the model where RunModel looks for it
        run: |
          mkdir '/c/模型 é 🛶'
          cp -R "$MODEL" '/c/模型 é 🛶/сеть'
          java -ea -Dfile.encoding=UTF-8 -cp dist/skiff-*.jar tests/windows/RunModel.java

  clang-cl:
    needs: classifier
    runs-on: windows-2022
    env:
      SKIFF_FULL: "0"
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v4
        with: {name: classifier, path: build/data}
      - name: Build
        run: |
          cmake -B build/clang-cl -T ClangCL -DCMAKE_UNITY_BUILD=ON -DSKIFF_SYSTEM_LIBRARIES=OFF \
            -DSKIFF_BUILD_CODECS=OFF -DSKIFF_BUILD_TESTS=ON
          cmake --build build/clang-cl --config Release --parallel \
            --target vision skiff_cli conformance_test windows_test
      - name: Test
        run: |
          GTEST_FILTER='-opencl*' ctest --test-dir build/clang-cl --build-config Release \
            --output-on-failure --no-tests=error -R '^(conformance|windows)'
          build/clang-cl/bin/Release/skiff.exe bench "$MODEL" --shape 1x3x224x224 --runs 1

  apple:
    needs: classifier
    strategy:
      fail-fast: false
      matrix:
        target: [macos, ios]
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v4
        with: {name: classifier, path: build/data}
      - name: Install a recent Bash and GNU's tools, for the scripts
        run: |
          brew install bash coreutils ninja
          echo "$(brew --prefix coreutils)/libexec/gnubin" >>"$GITHUB_PATH"
      - run: scripts/test --target ${{ matrix.target }} # which first writes the packages
      - uses: actions/upload-artifact@v4
        with: {name: "dist-${{ matrix.target }}", path: dist, if-no-files-found: error}

  # Not in a container: the runner has the NDK and the SDK, and the emulator needs its KVM.
  android:
    needs: classifier
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v4
        with: {name: classifier, path: build/data}
      - uses: actions/setup-python@v6
        with: {python-version: "3.11"}
      - run: scripts/package android
      - run: sudo chmod 666 /dev/kvm
      - uses: reactivecircus/android-emulator-runner@v2
        with:
          api-level: 34
          arch: x86_64
          # Without a device, the script would only skip the tests that need one.
          script: adb get-state && scripts/test --target android
      - uses: actions/upload-artifact@v4
        with: {name: dist-android, path: dist, if-no-files-found: error}
