# shellcheck shell=bash disable=SC2154
# The AAR and its POM, from the NDK in ANDROID_NDK_HOME and the SDK in ANDROID_HOME.
# SKIFF_ANDROID_ABIS may name fewer ABIs. docs/android.md describes the package.
# shellcheck source=../java.sh
source "$root/scripts/java.sh"

export SKIFF_ANDROID_ABIS=${SKIFF_ANDROID_ABIS:-arm64-v8a armeabi-v7a x86_64}
read -ra abis <<<"$SKIFF_ANDROID_ABIS"
api=$(sed -n 's/.*minSdkVersion="\([0-9]*\)".*/\1/p' java/android/AndroidManifest.xml)
ndk=${ANDROID_NDK_HOME-}
aar_name=skiff-android-$version.aar
staging=$root/build/android/aar

# newest_in_sdk PATTERN: prints nothing if the SDK has no such file.
newest_in_sdk() { { compgen -G "${ANDROID_HOME-}/$1" || true; } | sort -V | tail -n 1; }
android_jar=$(newest_in_sdk 'platforms/*/android.jar')

need_ndk() {
  [[ -f $ndk/build/cmake/android.toolchain.cmake ]] ||
    die 1 "set ANDROID_NDK_HOME to the folder of an Android NDK, r27 or later"
  [[ -n $android_jar ]] ||
    die 1 "set ANDROID_HOME to an Android SDK with a platform: sdkmanager 'platforms;android-35'"
  ndk_release=$(sed -n 's/^Pkg.Revision *= *\([0-9]*\).*/\1/p' "$ndk/source.properties")
  ((ndk_release >= 27)) || die 1 "ANDROID_NDK_HOME is r$ndk_release, and Skiff needs r27 or later"
  ndk_tools=$(echo "$ndk"/toolchains/llvm/prebuilt/*/bin)
}

# The C++ library is linked in and hidden, so that the app is free to choose its own. The picture
# tasks call the core in C++, so each library that has them has the core too.
build_abi() {
  configure "android/$1" --toolchain "$ndk/build/cmake/android.toolchain.cmake" \
    "-DANDROID_ABI=$1" "-DANDROID_PLATFORM=android-$api" -DANDROID_STL=c++_static \
    -DSKIFF_BUILD_JAVA=ON -DSKIFF_JNI_WITH_CORE=ON -DSKIFF_BUILD_TESTS=ON -DSKIFF_BUILD_CLI=OFF \
    -DSKIFF_BUILD_VISION=ON
  compile "android/$1" skiff skiff_static skiff_vision_static skiff_jni
}

# stage_common JAVAC_OPTION...: all that is the same for each ABI. The options find Android's classes.
#
# Prefab's modules have the names of the CMake package's targets. Only the C interface may cross
# into a shared library that has a C++ library of its own, so the C++ interface is the archive's.
stage_common() {
  local modules=$staging/prefab/modules classes=$staging.classes sources
  rm -rf "$staging" "$classes"
  mkdir -p "$classes" "$modules"/{skiff,static,vision_static}/include/skiff "$modules/paddle_lite/include"
  mapfile -t sources < <(find java/src java/android/src -name '*.java')
  compile_java "$classes" "$@" "${sources[@]}"
  jar --create --file "$staging/classes.jar" -C "$classes" .
  cp java/android/{AndroidManifest.xml,proguard.txt} "$staging"
  touch "$staging/R.txt"

  echo "{\"schema_version\": 2, \"name\": \"skiff\", \"version\": \"$version\", \"dependencies\": []}" \
    >"$staging/prefab/prefab.json"
  echo '{"export_libraries": []}' >"$modules/skiff/module.json"
  echo '{"export_libraries": [], "library_name": "libskiff"}' >"$modules/static/module.json"
  echo '{"export_libraries": [":static"], "library_name": "libskiff_vision"}' \
    >"$modules/vision_static/module.json"
  echo '{"export_libraries": [":skiff"]}' >"$modules/paddle_lite/module.json"
  cp include/skiff/{c_api,c_custom_operator,c_decoder,export}.h "$modules/skiff/include/skiff"
  cp include/skiff/*.h "$modules/static/include/skiff"
  mv "$modules/static/include/skiff"/{c_vision,vision}.h "$modules/vision_static/include/skiff"
  cp -R include/skiff/vision "$modules/vision_static/include/skiff"
  cp compat/*.h "$modules/paddle_lite/include"
}

# stage_library MODULE ABI FILE STRIP: for Prefab.
stage_library() {
  local folder=$staging/prefab/modules/$1/libs/android.$2 kind='"stl": "none", "static": false'
  local stripping=--strip-all
  if [[ $3 == *.a ]]; then kind='"stl": "c++_static", "static": true' stripping=--strip-debug; fi
  mkdir -p "$folder"
  "$4" "$stripping" "$3" -o "$folder/${3##*/}"
  echo "{\"abi\": \"$2\", \"api\": $api, \"ndk\": $ndk_release, $kind}" >"$folder/abi.json"
}

# stage_abi ABI BUILD_FOLDER JNI_LIBRARY STRIP
stage_abi() {
  mkdir -p "$staging/jni/$1"
  "$4" "$2/$3" -o "$staging/jni/$1/libskiff_jni.so"
  stage_library skiff "$1" "$2/libskiff.so" "$4"
  stage_library static "$1" "$2/libskiff.a" "$4"
  stage_library vision_static "$1" "$2/libskiff_vision.a" "$4"
  cp -R "$2/licenses" "$staging"
}

# write_aar FOLDER
write_aar() {
  jar --create --no-manifest --file "$1/$aar_name" -C "$staging" .
  write_pom skiff-android aar "$1"
}

package_target() {
  local abi
  need_ndk
  need_jdk
  need_packages cmake ninja-build
  stage_common -classpath "$android_jar"
  for abi in "${abis[@]}"; do
    build_abi "$abi"
    stage_abi "$abi" "build/android/$abi" java/libskiff_jni.so "$ndk_tools/llvm-strip"
  done
  mkdir -p "$dist"
  write_aar "$dist"
}

# package_stand_in FOLDER: the same layout, around this system's libraries and never for an app.
package_stand_in() {
  local abi
  echo "Without ANDROID_NDK_HOME, the Linux libraries stand in for Android's." >&2
  need_test_tools
  (unset SKIFF_SOURCES && build test skiff skiff_static skiff_vision_static skiff_whole_jni)
  ndk_release=0 ndk_tools=
  stage_common -sourcepath tests/java -implicit:none
  for abi in "${abis[@]}"; do stage_abi "$abi" build/release java/whole/libskiff_jni.so strip; done
  write_aar "$1"
}

# test_example FOLDER
test_example() {
  if [[ -z $android_jar ]]; then
    echo "Skipping the camera app: ANDROID_HOME has no android.jar." >&2
    return
  fi
  step "Compiling the camera app"
  compile_java "$1" -classpath "$android_jar:$staging/classes.jar" \
    examples/android/src/main/java/skiff/example/*.java
}

# on_device COMMAND...: in the folder that test_on_device filled.
on_device() { adb shell "cd $remote && export LD_LIBRARY_PATH=$remote SKIFF_CACHE_DIR=off && $*"; }

# test_on_device FOLDER: the AAR's own libraries and classes, and the conformance suite.
test_on_device() {
  local abi cases d8 name seeds=1 remote=/data/local/tmp/skiff files=$1/skiff
  abi=$(adb shell getprop ro.product.cpu.abi | tr -d '\r')
  [[ -d $staging/jni/$abi ]] || die 1 "the device is $abi, which SKIFF_ANDROID_ABIS leaves out"
  compile "android/$abi" c_api_test conformance_test
  write_test_models "$files"
  cp "$staging/jni/$abi"/*.so "$staging/prefab/modules/skiff/libs/android.$abi"/*.so "$files"
  "$ndk_tools/llvm-strip" "build/android/$abi/bin/tests/c_api_test" -o "$files/c_api_test"
  "$ndk_tools/llvm-strip" "build/android/$abi/tests/conformance/conformance_test" \
    -o "$files/conformance_test"
  compile_java "$1" -classpath "$staging/classes.jar" tests/java/PaddleLiteTest.java
  d8=$(newest_in_sdk 'build-tools/*/d8')
  [[ -n $d8 ]] || die 1 "the SDK needs its build tools: sdkmanager 'build-tools;35.0.0'"
  "$d8" --min-api "$api" --lib "$android_jar" --output "$files" "$staging/classes.jar" \
    "$1"/PaddleLiteTest*.class
  adb shell rm -rf "$remote"
  adb push "$files" "$remote" >/dev/null
  on_device "chmod 755 ./*_test && chmod 444 classes.dex" # Android loads no writable code

  step "Testing the C interface on $abi"
  cases=$(on_device ./c_api_test)
  for name in $cases; do on_device ./c_api_test "$name"; done
  step "Testing the Java classes on $abi"
  on_device "CLASSPATH=$remote/classes.dex app_process -Djava.library.path=$remote . PaddleLiteTest" |
    grep -x passed
  step "Testing the kernels on $abi"
  [[ ${SKIFF_FULL-} != 1 ]] || seeds=8
  on_device "SKIFF_SIZE=small SKIFF_SEEDS=$seeds ./conformance_test --gtest_brief=1"
  adb shell rm -rf "$remote"
}

test_target() (
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  need_packages binutils python3-venv
  need_python requirements-dev.txt
  if [[ -n $ndk ]]; then
    package_target
    folder=$dist
  else
    package_stand_in "$scratch"
    folder=$scratch
  fi

  step "The AAR's content"
  SKIFF_AAR=$folder/$aar_name SKIFF_NDK_TOOLS=$ndk_tools \
    "$venv/bin/python" -m pytest -q --noconftest tests/python/shipping/aar.py
  test_example "$scratch"
  if [[ -n $ndk && $(adb get-state 2>/dev/null) == device ]]; then
    test_on_device "$scratch"
  else
    echo "Skipping the tests on a device: they need the NDK, and one device that adb sees." >&2
  fi
)
