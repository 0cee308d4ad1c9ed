# shellcheck shell=bash disable=SC2154
# The manylinux wheels, for the architecture in SKIFF_ARCH: x86_64 or aarch64, by default the host's.

host_arch=$(uname -m)
export SKIFF_ARCH=${SKIFF_ARCH:-$host_arch}
case $SKIFF_ARCH in
  x86_64) conda_platform=linux-64 ;;
  aarch64) conda_platform=linux-aarch64 ;;
  *) die 2 "SKIFF_ARCH is x86_64 or aarch64" ;;
esac

glibc=2.28
pythons=(3.10 3.11 3.12) # the last one's wheel has the stable ABI, and serves all later ones
newest_python=3.14
tools=$root/build/manylinux

# host_python VERSION: prints the path of an interpreter that runs here.
host_python() {
  need_conda "$tools/python-$1" "python=$1" pip && echo "$tools/python-$1/bin/python"
}

# build_wheel VERSION FOLDER. Every Python uses one build folder, so only the binding is rebuilt.
build_wheel() (
  step "Building the wheel for Python $1 on $SKIFF_ARCH"
  python=$(host_python "$1")
  settings=(-C "build-dir=build/manylinux/$SKIFF_ARCH"
    -C "cmake.define.CMAKE_TOOLCHAIN_FILE=$root/cmake/toolchains/manylinux.cmake")
  if [[ $SKIFF_ARCH != "$host_arch" ]]; then
    headers=$tools/python-$1-$SKIFF_ARCH
    need_conda "$headers" --platform "$conda_platform" --no-deps "python=$1"
    settings+=(-C "cmake.define.Python_INCLUDE_DIR=$headers/include/python$1")
    # A pip of the host's, told by these two what to call the wheel and the extension.
    export _PYTHON_HOST_PLATFORM=linux-$SKIFF_ARCH
    export SETUPTOOLS_EXT_SUFFIX=.cpython-${1/./}-$SKIFF_ARCH-linux-gnu.so
  fi
  export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$root
  export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
  PATH=$tools/gcc-$SKIFF_ARCH/bin:$PATH \
    "$python" -m pip wheel --quiet --no-deps "${settings[@]}" --wheel-dir "$2" "$root" >&2
)

package_target() {
  local python built=$tools/built
  export PIP_ROOT_USER_ACTION=ignore # these Pythons are our own
  need_packages ccache cmake ninja-build python3-venv
  need_conda "$tools/gcc-$SKIFF_ARCH" "gxx_impl_$conda_platform=14" "sysroot_$conda_platform=$glibc"
  need_archives "linux-$SKIFF_ARCH"
  rm -rf "$built"
  for python in "${pythons[@]}"; do build_wheel "$python" "$built"; done

  step "Checking the wheels with auditwheel"
  local policy=manylinux_${glibc/./_}_$SKIFF_ARCH
  [[ $SKIFF_ARCH == "$host_arch" ]] || policy=auto # it names only the host's policies
  venv=$tools/python-${pythons[-1]} pip_install auditwheel==6.8.2
  mkdir -p "$dist"
  # With no patcher, a wheel that needs a library from outside the policy is an error.
  "$(host_python "${pythons[-1]}")" -m auditwheel repair --plat "$policy" --only-plat \
    --patcher none --wheel-dir "$dist" "$built"/*.whl >&2
}

# install_wheel VERSION PLACE [OPTION...]: pip picks the one in dist/ that suits that Python.
install_wheel() {
  local python
  python=$(host_python "$1")
  "$python" -m venv --without-pip "$2"
  local pip=("$python" -m pip --python "$2" --quiet --disable-pip-version-check)
  "${pip[@]}" download --no-index --no-deps --find-links "$dist" --dest "$2" "skiff==$version"
  "${pip[@]}" install --no-compile "${@:3}" "$2"/skiff-*.whl
}

model=paddle/shufflenet_v2_imagenet labels=labels/imagenet1k.txt photo=images/pelican.jpg

# test_python VERSION PLACE
test_python() {
  step "The wheel on Python $1"
  install_wheel "$1" "$2"
  "$2/bin/skiff" classify "$data/$model" "$data/$photo" --labels "$data/$labels" --top 1 |
    grep -w pelican
  "$2/bin/python" -I examples/classify.py "$data/$model" "$data/$labels" "$data/$photo" |
    grep -x '1.00 pelican'
  "$2/bin/python" -I -c 'import skiff.paddlelite'
  "$2/bin/python" -I tests/pictures/check.py | grep -x '14 pages'
  HF_HOME=$2/hub python3 tests/wheel/with_hub.py "$data/$model" \
    env PATH= "$2/bin/skiff" inspect hf://owner/name >/dev/null
}

# test_contents PLACE: with the system's compiler, which is not the one that built the wheel.
test_contents() {
  step "C++ programs against the wheel's CMake package"
  cmake -S tests/wheel/user -B "$1/app" -G Ninja --log-level=WARNING \
    "-Dskiff_DIR=$("$1/bin/python" -I -m skiff --cmake-dir)" >/dev/null
  cmake --build "$1/app" >/dev/null
  "$1/app/classify" "$data/$model" "$data/$labels" "$data/$photo" | grep -x '1.00 pelican'
  "$1/app/classify" "$data/$model" "$data/$labels" tests/pictures/turned.heic >/dev/null
  "$1/app/exceptions" || die 1 "an exception did not get from a library to the program intact"

  step "The wheel's licences and run paths"
  local site=("$1"/lib/*/site-packages) dynamic library
  for library in exif libde265; do
    grep -q 'GNU LESSER' "${site[0]}"/skiff-*.dist-info/licenses/$library/COPYING
  done
  dynamic=$(readelf --dynamic "${site[0]}"/skiff/{_native.*.so,bin/*,lib/*.so.*,lib/skiff-codecs/*})
  if grep -E 'R(UN)?PATH.*(\[|:)/' <<<"$dynamic"; then die 1 "that folder is this machine's"; fi
}

# test_bare_debian FOLDER
test_bare_debian() {
  step "The wheel in a Debian root that has only Python"
  ((EUID == 0)) || die 1 "debootstrap and chroot need root"
  need_packages debootstrap
  local mirror
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Created-By: Packages' |
    grep '/debian/$' | sed -n 1p)
  debootstrap --variant=minbase --include=python3 bookworm "$1" "$mirror" >/dev/null
  # Debian's Python has no pip, so one of the same version installs from outside.
  install_wheel 3.11 "$1.pip" --target "$1/opt/skiff"
  mkdir "$1/data"
  (cd "$data" && cp -RL --parents "$model" "$labels" "$photo" "$1/data")
  cp -R examples/classify.py tests/pictures "$1/data"
  # Of this machine's environment, only where the hub is goes in.
  # shellcheck disable=SC2016
  local inside=(chroot "$1" sh -c 'exec env -i -C /data HF_ENDPOINT="${HF_ENDPOINT-}" "$@"' sh
    DO_NOT_TRACK=1 HF_HOME=/hub PATH=/usr/bin PYTHONPATH=/opt/skiff)
  local classify=("${inside[@]}" python3 /opt/skiff/bin/skiff classify)
  HF_HOME=/hub python3 tests/wheel/with_hub.py "$data/$model" \
    "${classify[@]}" hf://owner/name "$photo" --labels "$labels" --top 1 | grep -w pelican
  "${classify[@]}" "$model" pictures --json | grep -c '"classes"' | grep -x 14
  "${inside[@]}" python3 pictures/check.py | grep -x '14 pages'
  "${inside[@]}" python3 classify.py "$model" "$labels" "$photo" | grep -x '1.00 pelican'
}

test_target() (
  [[ $SKIFF_ARCH == "$host_arch" ]] || die 2 "test the wheels for $SKIFF_ARCH on such a machine"
  [[ -d $data/$model ]] || die 1 "this needs the test data: run scripts/fetch_data"
  need_packages g++
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  export SKIFF_CACHE_DIR=$scratch/cache

  package_target
  for python in "${pythons[@]}"; do test_python "$python" "$scratch/$python"; done
  test_contents "$scratch/${pythons[0]}"
  if [[ ${SKIFF_FULL-} == 1 ]]; then
    test_python "$newest_python" "$scratch/$newest_python"
    test_bare_debian "$scratch/debian"
  fi
)
