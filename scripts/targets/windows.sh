# shellcheck shell=bash disable=SC2154
# Windows on x86-64, built by MinGW and tested under Wine: a zip, the JNI library, and the wheels.

toolchain=$root/cmake/toolchains/windows.cmake
tools=$root/build/windows-tools
package=skiff-$version-windows-x86_64
pythons=(3.10 3.11 3.12) # the last one's wheel has the stable ABI, and serves all later ones
python_for_hub=3.11      # in later ones, the module `platform` calls what Wine 8 lacks

# prepare FOLDER: MinGW's runtime is linked in, so its licence joins the others of that build.
prepare() {
  need_packages ccache cmake g++-mingw-w64-x86-64-posix ninja-build python3-venv
  need_archives windows-x86_64
  install -D -m 644 /usr/share/doc/mingw-w64-common/copyright "build/$1/licenses/mingw-w64/COPYING"
}

configure_windows() {
  prepare windows
  configure windows --toolchain "$toolchain" -DSKIFF_BUILD_TESTS=ON -DSKIFF_BUILD_JAVA=OFF "$@"
}

# imports_only_windows FILE...: and each other.
imports_only_windows() {
  local imports system='(advapi32|api-ms-win-(core|crt)-[a-z0-9-]*|gdi32|kernel32|msvcrt|user32)\.dll'
  imports=$(x86_64-w64-mingw32-objdump -p "$@" | sed -n 's/.*DLL Name: //p')
  if grep -vixE "$system" <<<"$imports" | grep -vixFf <(basename -a "$@"); then
    die 1 "Windows does not come with those"
  fi
}

package_zip() (
  configure_windows
  compile windows skiff skiff_static skiff_cli vision
  mkdir -p "$dist" "$tools"
  cd "$tools" || exit
  rm -rf "$package"
  cmake --install ../windows --prefix "$package" --strip >/dev/null
  cp -R ../windows/licenses "$package"
  # Visual Studio's own tools make an import library of the C interface from this.
  {
    printf 'LIBRARY skiff.dll\nEXPORTS\n'
    x86_64-w64-mingw32-nm "$package/lib/libskiff.dll.a" | sed -n 's/.* T \(skiff_.*\)/\1/p' | sort
  } >"$package/lib/skiff.def"
  imports_only_windows "$package"/bin/*
  cmake -E tar cf "$dist/$package.zip" --format=zip "$package"
)

package_jni() {
  local headers=$tools/java/Library/lib/jvm/include library=$dist/jni/windows-x86_64/skiff_jni.dll
  need_packages default-jdk-headless
  need_conda "$tools/java" --platform win-64 openjdk=17
  configure_windows -DSKIFF_BUILD_JAVA=ON "-DJAVA_INCLUDE_PATH=$headers" \
    "-DJAVA_INCLUDE_PATH2=$headers/win32"
  compile windows skiff_jni
  mkdir -p "${library%/*}"
  x86_64-w64-mingw32-strip -o "$library" build/windows/java/skiff_jni.dll
  imports_only_windows "$library"
}

# package_wheel VERSION: by a pip of the host's, against Windows' Python. Its build folder lies
# beside the zip's, so that ccache has all but the binding.
package_wheel() (
  step "Building the wheel for Python $1"
  host=$tools/host-python-$1 target=$tools/python-$1
  need_conda "$host" "python=$1" pip
  need_conda "$target" --platform win-64 "python=$1"
  prepare windows-wheel
  export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$root
  export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
  export _PYTHON_HOST_PLATFORM=win-amd64 SETUPTOOLS_EXT_SUFFIX=.cp${1/./}-win_amd64.pyd
  "$host/bin/python" -m pip wheel --quiet --no-deps --wheel-dir "$dist" "$root" \
    -C build-dir=build/windows-wheel -C "cmake.define.CMAKE_TOOLCHAIN_FILE=$toolchain" \
    -C "cmake.define.Python_INCLUDE_DIR=$target/include" \
    -C "cmake.define.Python_LIBRARY=$target/libs/python${1/./}.lib" \
    -C "cmake.define.Python_SABI_LIBRARY=$target/libs/python3.lib" >&2
)

package_target() {
  local python
  package_zip
  package_jni
  for python in "${pythons[@]}"; do package_wheel "$python"; done
}

# Sets `place` to a folder that holds the zip's files and a real model, and `windows_place` to what
# Windows calls it.
start_wine() {
  need_packages wine wine64
  export WINEPREFIX=$root/build/wine WINEDEBUG=-all LC_ALL=C.UTF-8
  export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
  unset SKIFF_CACHE_DIR
  # Left to itself, Wine would start all its services again for each program.
  mkdir -p "$WINEPREFIX"
  wineserver -k || true
  wineserver -w
  wineserver -p
  trap 'wineserver -k' EXIT
  wineboot --init </dev/null >/dev/null 2>&1
  place="$WINEPREFIX/drive_c/模型 é 🛶" windows_place='C:\模型 é 🛶'
  rm -rf "$place"
  mkdir -p "$place/包"
  (cd "$place" && cmake -E tar xf "$dist/$package.zip" && mv "$package" skiff)
  cp -RL "$data/paddle/shufflenet_v2_imagenet" "$place/сеть"
  cp "$data/labels/imagenet1k.txt" "$place/ονόματα.txt"
  cp "$data/images/pelican.jpg" "$place/鹈鹕.jpg"
  cp -R tests/pictures "$place/图片"
  model=$windows_place'\сеть' labels=$windows_place'\ονόματα.txt' photo=$windows_place'\鹈鹕.jpg'
}

test_command() {
  step "The command, in a folder whose name is not ASCII"
  local skiff=(wine "$place/skiff/bin/skiff.exe") packed=$windows_place'\包\包.skiff'
  # A kernel set that went unnoticed would leave the conformance suite fewer targets, and no failure.
  if grep -qw avx2 /proc/cpuinfo; then "${skiff[@]}" devices --json | grep -ow avx2; fi
  "${skiff[@]}" classify "$model" "$photo" --labels "$labels" --top 1 | grep ' pelican$'
  "${skiff[@]}" pack "$model" --labels "$labels" --output "$packed"
  "${skiff[@]}" classify "$packed" "$photo" --json --draw "$windows_place"'\画.png' |
    grep -o '鹈鹕.jpg'
  [[ -s $place/画.png ]] || die 1 "the command drew nothing"

  step "Every format of picture file, and standard input"
  "${skiff[@]}" classify "$model" "$windows_place"'\图片' --json | grep -c '"classes"' | grep -x 14
  "${skiff[@]}" classify "$model" - --labels "$labels" --draw "$windows_place"'\画.jpg' \
    < <(cat "$place/鹈鹕.jpg") | grep ' pelican$'
  if "${skiff[@]}" classify "$model" - < <(head -c 3000 "$place/鹈鹕.jpg") 2>"$place/message"; then
    die 1 "the command read a JPEG that is cut short"
  fi
  grep -F 'the JPEG cannot be decoded' "$place/message"
}

# install_for_windows VERSION FOLDER REQUIREMENT...
install_for_windows() {
  need_conda "$tools/python-$1" --platform win-64 "python=$1"
  need_conda "$tools/host-python-$1" "python=$1" pip
  venv=$tools/host-python-$1 PIP_ROOT_USER_ACTION=ignore \
    pip_install --platform win_amd64 --only-binary :all: --target "$2" colorama "${@:3}"
}

# from_hub COMMAND...: it classifies the photo with a model from a hub on the loopback interface.
from_hub() {
  rm -rf "$place/缓存"
  # Python wants all three streams, and Wine gives it only pipes. Wine 8 only feigns to make links.
  : | HF_HOME=$windows_place'\缓存' python3 tests/wheel/with_hub.py "$place/包" \
    env HF_HUB_DISABLE_SYMLINKS=1 "$@" classify hf://owner/name "$photo" 2> >(cat >&2) |
    grep ' pelican$'
}

test_hub() {
  step "The command, with a model from the hub"
  local skiff=(wine "$place/skiff/bin/skiff.exe") python=$python_for_hub
  { from_hub "${skiff[@]}" || true; } 2>&1 | grep -o 'pip install huggingface_hub'
  install_for_windows "$python" "$place/client" huggingface_hub
  PYTHONPATH=$windows_place'\client' WINEPATH=$(winepath -w "$tools/python-$python") \
    from_hub "${skiff[@]}"
}

test_applications() {
  step "C and C++ programs against the zip's CMake package"
  local app=$tools/user status=0
  rm -rf "$app"
  cmake -S tests/windows/user -B "$app" -G Ninja --log-level=WARNING --toolchain "$toolchain" \
    "-Dskiff_DIR=$place/skiff/lib/cmake/skiff" >/dev/null
  cmake --build "$app" >/dev/null
  wine "$app/errors_static.exe"
  cp "$place"/skiff/bin/*.dll "$app"
  wine "$app/errors_skiff.exe"
  wine "$app/classify.exe" "$model" "$labels" "$photo" | grep '^1.00 pelican'
  # An exception must get from the DLLs' C++ runtimes to the program's.
  wine "$app/classify.exe" absent.onnx "$labels" "$photo" 2>"$app/message" || status=$?
  ((status == 1)) || die 1 "a missing model ended the program with $status"
  grep -F absent.onnx "$app/message"
}

test_conformance() {
  compile windows conformance_test windows_test
  step "The tests of files, and the conformance suite"
  wine build/windows/tests/windows/windows_test.exe --gtest_brief=1
  local conformance=(wine build/windows/tests/conformance/conformance_test.exe --gtest_brief=1)
  if [[ ${SKIFF_FULL-} == 1 ]]; then
    need_packages ocl-icd-libopencl1 pocl-opencl-icd
    SKIFF_FULL=0 "${conformance[@]}" --gtest_filter='-opencl*'
    SKIFF_FULL=0 "${conformance[@]}" --gtest_filter='opencl*'
  else
    SKIFF_SIZE=small SKIFF_SEEDS=2 "${conformance[@]}" --gtest_filter='-opencl*'
  fi
}

# test_wheel VERSION
test_wheel() {
  step "The wheel on Python $1"
  local site=$place/python-$1 python=(wine "$tools/python-$1/python.exe")
  local -x PYTHONPATH="$windows_place\\python-$1"
  # NumPy 2 calls what Wine 8 lacks.
  PYTHONPATH='' install_for_windows "$1" "$site" "$dist/skiff-$version-cp${1/./}"-*-win_amd64.whl 'numpy<2'
  : | "${python[@]}" examples/classify.py "$model" "$labels" "$photo" 2> >(cat >&2) | grep '^1.00 pelican'
  : | "${python[@]}" tests/pictures/check.py 2> >(cat >&2) | grep '^14 pages'
  : | "${python[@]}" "$site/bin/skiff" classify "$model" "$photo" --labels "$labels" 2> >(cat >&2) |
    grep ' pelican$'
  [[ $1 != "$python_for_hub" ]] || from_hub "${python[@]}" "$site/bin/skiff"
}

test_jni() {
  step "The JNI library on Windows' Java"
  local classes=$tools/classes
  mkdir -p "$classes/native"
  cp -R "$dist/jni/windows-x86_64" "$classes/native"
  javac -encoding UTF-8 -d "$classes" -sourcepath java/src tests/windows/RunModel.java
  wine "$tools/java/Library/lib/jvm/bin/java.exe" -ea -cp "$classes" RunModel
}

test_target() (
  [[ -d $data/paddle/shufflenet_v2_imagenet ]] || die 1 "this needs the test data: run scripts/fetch_data"
  package_zip
  start_wine
  test_command
  test_hub
  test_applications
  test_conformance
  [[ ${SKIFF_FULL-} == 1 ]] || return 0
  package_jni
  test_jni
  for python in "${pythons[@]}"; do
    package_wheel "$python"
    test_wheel "$python"
  done
)
