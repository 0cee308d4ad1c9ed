# shellcheck shell=bash disable=SC2154
# Sourced after setup.sh. A target is a file in scripts/targets that defines two functions:
# package_target, which writes to $dist, and test_target, which takes longer if SKIFF_FULL is 1.

# shellcheck disable=SC2034
dist=$root/dist
version=$(sed -n 's/^project(skiff VERSION \([0-9.]*\).*/\1/p' "$root/CMakeLists.txt")

target_names() { basename -s .sh "$root"/scripts/targets/*.sh | xargs; }

load_target() {
  [[ -f $root/scripts/targets/$1.sh ]] || die 2 "the targets are: $(target_names)"
  cd "$root" || exit
  export SKIFF_SOURCES=${SKIFF_SOURCES:-$root/build/package-sources}
  need_package_sources
  # shellcheck source=/dev/null
  source "$root/scripts/targets/$1.sh"
}

# configure FOLDER SETTING...: a release build in build/FOLDER.
configure() {
  if command -v ccache >/dev/null; then
    export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$root
  fi
  cmake -S "$root" -B "$root/build/$1" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_UNITY_BUILD=ON -DSKIFF_SYSTEM_LIBRARIES=OFF "${@:2}" >/dev/null
}

# compile FOLDER [TARGET...]
compile() {
  step "Building ($1)"
  cmake --build "$root/build/$1" --parallel "$(getconf _NPROCESSORS_ONLN)" ${2+--target "${@:2}"} >&2
}
