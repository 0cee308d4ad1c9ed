# shellcheck shell=bash
# Sourced by the other scripts: installs what is missing, and builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

# The real models and pictures. Checkouts that lie side by side may share one folder.
data=$root/../shared/data
[[ -d $data ]] || data=$root/build/data
data=${SKIFF_DATA:-$data}
if [[ -d $data ]]; then data=$(cd "$data" && pwd -P); elif [[ $data != /* ]]; then data=$PWD/$data; fi

build_packages=(
  ccache cmake g++ ninja-build pkg-config
  libcli11-dev libcpuinfo-dev libexif-dev libfast-float-dev libflatbuffers-dev libfmt-dev libprotozero-dev
  libfreetype-dev libjpeg-dev libpng-dev libtiff-dev libwebp-dev
  libstb-dev libxxhash-dev libyaml-cpp-dev nlohmann-json3-dev opencl-c-headers
  ocl-icd-libopencl1 pocl-opencl-icd
  python3-dev python3-venv
)
test_packages=(
  default-jdk-headless fonts-dejavu-core git graphviz libgomp1 libgtest-dev make verilator
)

step() { printf '\n== %s (at %d:%02d)\n' "$*" $((SECONDS / 60)) $((SECONDS % 60)) >&2; }

die() {
  echo "$0: $2" >&2
  exit "$1"
}

# need_packages NAME...: Debian's packages.
need_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian; assuming that you have the likes of: $*" >&2
    return
  fi
  local name missing=() as_root=()
  for name; do
    [[ $(dpkg-query -W -f '${Status}\n' "$name" 2>/dev/null) == *'ok installed'* ]] ||
      missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  step "Installing ${missing[*]}"
  if ((EUID)); then
    command -v sudo >/dev/null || die 1 "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get -qq update >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq install --no-install-recommends "${missing[@]}" >&2
}

pip_install() {
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile "$@" >&2
}

# need_python FILE: a requirements file's packages, in the project's virtual environment.
need_python() {
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  pip_install -r "$root/$1"
}

# need_conda PREFIX PACKAGE...: what Debian lacks, from conda-forge.
need_conda() {
  [[ ! -e $1/.complete ]] || return 0
  command -v micromamba >/dev/null || die 1 "install micromamba, which fetches ${*:2}"
  rm -rf "$1"
  micromamba create --quiet --yes --prefix "$1" --channel conda-forge "${@:2}" >&2
  touch "$1/.complete"
}

# need_sources NAME=PACKAGE...: copies of dependencies' sources, for cmake/dependencies.cmake, from
# Debian 13's source packages. Elsewhere CMake takes the system's, or downloads them.
need_sources() (
  local pair missing=() sources=${SKIFF_SOURCES:-$root/build/sources}
  for pair; do [[ -d $sources/${pair%=*} ]] || missing+=("$pair"); done
  ((${#missing[@]})) && grep -qx ID=debian /etc/os-release || return 0
  step "Fetching the sources of ${missing[*]%=*}"
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  cd "$work" || exit
  mkdir -p lists/partial parts "$sources"
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Created-By: Packages' |
    grep -m1 '/debian/$')
  echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >list
  apt=(apt-get -qq "-oDir::Etc::SourceList=$work/list" "-oDir::Etc::SourceParts=$work/parts"
    "-oDir::State::Lists=$work/lists" "-oDir::Cache=$work/cache" "-oAPT::Sandbox::User=$(id -un)")
  "${apt[@]}" update >&2
  for pair in "${missing[@]}"; do
    "${apt[@]}" source --download-only --tar-only "${pair#*=}" >&2
    mkdir unpacked
    tar -xf "${pair#*=}"_*.orig.tar.?z -C unpacked --strip-components=1
    mv unpacked "$sources/${pair%=*}"
  done
)

# All of them: a package or a cross-build takes no library from this system.
need_package_sources() {
  SKIFF_SOURCES=${SKIFF_SOURCES:-$root/build/package-sources} need_sources \
    CLI11=cli11 GTest=googletest OpenCLHeaders=khronos-opencl-headers cpuinfo=cpuinfo \
    exif=libexif fast_float=fast-float flatbuffers=flatbuffers fmt=fmtlib \
    nlohmann_json=nlohmann-json3 protozero=protozero stb=libstb xxhash=xxhash yaml-cpp=yaml-cpp
}

# need_archives PLATFORM [NAME...]: copies of what cmake/archives.txt lists for that platform, or
# only of those named. CMake holds each to its checksum, and would otherwise download it.
need_archives() (
  archives=${SKIFF_ARCHIVES:-$HOME/.cache/skiff-archives}
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  while read -r platform name sha256 address; do
    file=${address##*/}
    [[ ($platform == any || $platform == "$1") && ! -f $archives/$sha256/$file ]] || continue
    [[ $# == 1 || " ${*:2} " == *" $name "* ]] || continue
    step "Fetching $file"
    rm -rf "$work/got"
    if [[ $file == *.conda ]]; then
      command -v micromamba >/dev/null || continue
      CONDA_PKGS_DIRS=$work/got micromamba create --quiet --yes --download-only \
        --prefix "$work/unused" "$address" >&2
    else
      [[ -x $work/venv/bin/pip ]] || python3 -m venv "$work/venv"
      tags=${file%.whl} wheel=()
      [[ $file != *.whl ]] || wheel=(--python-version 3.12 --platform "${tags##*[-.]}")
      "$work/venv/bin/pip" download --quiet --disable-pip-version-check --no-deps \
        ${wheel[@]+"${wheel[@]}"} --dest "$work/got" "$address#sha256=$sha256" >&2
    fi </dev/null
    mkdir -p "$archives/$sha256"
    find "$work/got" -name "$file" -exec mv {} "$archives/$sha256" \;
  done <"$root/cmake/archives.txt"
)

# build PRESET [TARGET...]
build() {
  need_sources cpuinfo=cpuinfo # Debian 12's is old, and only a shared library
  need_archives "linux-$(uname -m)" libheif pdfium wuffs
  step "Building ($1)"
  if command -v ccache >/dev/null; then export CMAKE_CXX_COMPILER_LAUNCHER=ccache; fi
  (
    cd "$root" || exit
    export CCACHE_BASEDIR=$root # so that a build from another folder finds the same objects
    cmake --preset "$1" --log-level=WARNING >/dev/null &&
      cmake --build --preset "$1" --parallel "$(nproc)" ${2+--target "${@:2}"} >&2
  )
}

# Everything that the tests and the linters need, short of the build.
need_test_tools() {
  need_packages "${build_packages[@]}" "${test_packages[@]}"
  need_python requirements-dev.txt
}

need_sanitizers() {
  need_test_tools
  need_packages clang libclang-rt-dev llvm
}

# Keeps what Skiff compiles and tunes out of the user's own cache.
use_scratch_cache() {
  SKIFF_CACHE_DIR=$(mktemp -d)
  export SKIFF_CACHE_DIR
  trap 'rm -rf "$SKIFF_CACHE_DIR"' EXIT
}

# The long tests make .nb files with Paddle-Lite, whose wheels end at Python 3.10.
need_paddlelite() {
  local prefix=$root/build/paddlelite
  [[ -z ${SKIFF_PADDLELITE_PYTHON-} ]] || return 0
  need_conda "$prefix" python=3.10 pip
  venv=$prefix pip_install paddlelite==2.13rc0 'numpy<2' setuptools
  export SKIFF_PADDLELITE_PYTHON=$prefix/bin/python
}
