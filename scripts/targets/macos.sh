# shellcheck shell=bash disable=SC2154
# macOS. A Mac builds the libraries and the command for its own architecture, and the Swift package.
# Any other machine compiles and links the core for Apple silicon, and cannot run it.

# shellcheck source=../apple.sh
source "$root/scripts/apple.sh"

# package_tree ARCHITECTURE: installs build/macos, and packs that.
package_tree() {
  local name=skiff-$version-macos-$1
  rm -rf "${apple:?}/$name"
  mkdir -p "$dist"
  cmake --install build/macos --prefix "$apple/$name" >/dev/null
  cp -R build/macos/licenses "$apple/$name"
  tar -czf "$dist/$name.tar.gz" -C "$apple" "$name"
}

cross_compile() {
  local venv=$root/build/zig
  need_packages cmake ninja-build python3-venv
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  pip_install ziglang==0.17.1
  SKIFF_ZIG=$(echo "$venv"/lib/*/site-packages/ziglang/zig)
  export SKIFF_ZIG ZIG_GLOBAL_CACHE_DIR=$venv/cache ZIG_LOCAL_CACHE_DIR=$venv/cache
  configure macos --toolchain "$root/cmake/toolchains/macos.cmake" \
    -DSKIFF_BUILD_CLI=OFF -DSKIFF_BUILD_VISION=OFF
  compile macos skiff skiff_static
}

package_target() {
  if is_mac; then
    brew install --quiet freetype jpeg-turbo libpng libtiff pkgconf webp >&2
    configure macos -DCMAKE_OSX_DEPLOYMENT_TARGET=11.0 -DSKIFF_BUILD_TESTS=ON
    compile macos skiff skiff_static skiff_cli vision
    package_tree "$(uname -m)"
    package_swift macos macosx
  else
    cross_compile
    package_tree arm64
  fi
}

# All that can be told of a library that cannot run here.
check_exports() {
  step "The library exports the whole C interface"
  need_packages llvm
  diff <(sed -n 's/^SKIFF_API .*[ *]\(skiff_[a-z_]*\)(.*/_\1/p' \
    include/skiff/{c_api,c_custom_operator,c_decoder}.h | sort) \
    <(llvm-nm --arch=arm64 --extern-only --defined-only -j build/macos/libskiff.dylib |
      grep '^_skiff_' | sort)
}

test_on_mac() {
  local model=$data/paddle/shufflenet_v2_imagenet
  [[ -d $model ]] || die 1 "this needs the test data: run scripts/fetch_data"
  compile macos conformance_test
  step "The conformance suite, a real model, and the Swift package"
  build/macos/tests/conformance/conformance_test --gtest_brief=1 --gtest_filter='-opencl*'
  build/macos/bin/skiff classify "$model" "$data/images/pelican.jpg" --top 1 \
    --labels "$data/labels/imagenet1k.txt" | grep -w pelican
  swift test --package-path "$swift_package"
}

test_target() {
  package_target
  if is_mac; then test_on_mac; else check_exports; fi
}
