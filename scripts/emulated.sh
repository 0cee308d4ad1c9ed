# shellcheck shell=bash disable=SC2154
# Sourced by the Linux targets that Clang cross-compiles and qemu runs. Each sets `target`, which
# names its toolchain file, `triple`, and `debian_arch`.

toolchain=$root/cmake/toolchains/$target.cmake
build_folder=$root/build/$target
package=skiff-$version-linux-$target
prefix=$build_folder/$package

# install_core [TARGET...]: the package's tree in $prefix, and any other targets.
install_core() {
  need_packages clang-19 lld-19 cmake ninja-build "binutils-$triple" \
    "libstdc++-12-dev-$debian_arch-cross"
  configure "$target" --toolchain "$toolchain" -DSKIFF_WERROR="${CI-}" -DSKIFF_BUILD_TESTS=ON \
    -DSKIFF_BUILD_CLI=OFF -DSKIFF_BUILD_VISION=OFF
  compile "$target" skiff skiff_static "$@"
  rm -rf "$prefix"
  cmake --install "$build_folder" --prefix "$prefix" --strip >/dev/null
}

package_target() {
  install_core
  tar -czf "$dist/$package.tar.gz" -C "$build_folder" "$package"
}

# The suites, and an application that is built against the package.
build_tests() {
  need_packages qemu-user
  install_core conformance_test cpu_test
  cmake -S "$root/examples/installed/c" -B "$build_folder/application" -G Ninja \
    --toolchain "$toolchain" -Dskiff_DIR="$prefix/lib/cmake/skiff" -DCMAKE_BUILD_TYPE=MinSizeRel \
    >/dev/null
  compile "$target/application"
}

# test_on SET QEMU...: the kernels of an instruction set, which must be found on that processor.
test_on() {
  local emulator=("${@:2}" -L "/usr/$triple") filter="cpu_$1_threads3.*" seeds=1 units='CpuFunctions.*'
  if [[ ${SKIFF_FULL-} == 1 ]]; then filter="cpu_$1_threads*" seeds=8 units='*'; fi
  step "Testing $1 on ${*:2}"
  SKIFF_SIZE=small SKIFF_SEEDS=$seeds "${emulator[@]}" \
    "$build_folder/tests/conformance/conformance_test" --gtest_brief=1 --gtest_filter="$filter"
  "${emulator[@]}" "$build_folder/tests/cpu/cpu_test" --gtest_brief=1 --gtest_filter="$units"
}

# classify_on QEMU...: a real model, with the best kernels of that processor.
classify_on() {
  local model=$data/paddle/shufflenet_v2_imagenet pelican=144 found
  if [[ ! -d $model ]]; then
    echo "Skipping the real model: $model is missing. Set SKIFF_DATA to the test data." >&2
    return
  fi
  step "Classifying a photo on $*"
  need_packages libjpeg-turbo-progs
  djpeg "$data/images/pelican.jpg" >"$build_folder/pelican.ppm"
  found=$("$@" -L "/usr/$triple" "$build_folder/application/classify" "$model" "$build_folder/pelican.ppm")
  echo "$found"
  [[ $found =~ ^$pelican\ (0\.9[0-9]*|1)$ ]] || die 1 "expected class $pelican, with a score of 0.9 or more"
}
