# shellcheck shell=bash disable=SC2154
# The jar and its POM. It carries every library in dist/jni/SYSTEM-ARCHITECTURE: the one that is
# built here, for Linux on SKIFF_ARCH, and any that other targets have left there.
# shellcheck source=../java.sh
source "$root/scripts/java.sh"

export SKIFF_ARCH=${SKIFF_ARCH:-$(uname -m)}
glibc=2.28
jar_file=$dist/skiff-$version.jar
jni_build=manylinux/jni-$SKIFF_ARCH

# With the wheel's compiler, so that it loads on old systems.
build_linux_library() (
  local platform=linux-${SKIFF_ARCH/x86_64/64} compiler=$root/build/manylinux/gcc-$SKIFF_ARCH
  need_packages cmake ninja-build
  need_conda "$compiler" "gxx_impl_$platform=14" "sysroot_$platform=$glibc"
  PATH=$compiler/bin:$PATH
  configure "$jni_build" --toolchain "$root/cmake/toolchains/manylinux.cmake" \
    -DSKIFF_BUILD_JAVA=ON -DSKIFF_JNI_WITH_CORE=ON -DSKIFF_BUILD_CLI=OFF \
    -DSKIFF_BUILD_VISION=ON -DSKIFF_BUILD_CODECS=OFF
  compile "$jni_build" skiff_jar skiff_jni
  mkdir -p "$dist/jni/linux-$SKIFF_ARCH"
  "$SKIFF_ARCH-conda-linux-gnu-strip" "build/$jni_build/java/libskiff_jni.so" \
    -o "$dist/jni/linux-$SKIFF_ARCH/libskiff_jni.so"
)

package_target() {
  local content=build/$jni_build/jar
  need_jdk
  build_linux_library
  [[ -f $dist/jni/windows-x86_64/skiff_jni.dll ]] ||
    echo "The jar will lack Windows: for that, run scripts/package windows first." >&2
  rm -rf "$content"
  mkdir -p "$content/META-INF"
  cp -R "$dist/jni" "$content/native"
  cp -R "build/$jni_build/licenses" "$content/META-INF"
  cp "build/$jni_build/java/skiff.jar" "$jar_file"
  jar --update --file "$jar_file" -C "$content" .
  write_pom skiff jar "$dist"
}

# test_linux_library FILE
test_linux_library() {
  local newest others
  newest=$(readelf --version-info "$1" | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)
  printf '%s\n' "$newest" "GLIBC_$glibc" | sort -VC || die 1 "the jar's library needs $newest"
  others=$(readelf --dynamic "$1" | grep NEEDED |
    grep -Ev '\[(ld-linux.*|lib(c|dl|gcc_s|m|pthread|rt)\.so.*)\]') &&
    die 1 "the jar's library needs more than the C library: $others"
  others=$(nm --dynamic --defined-only "$1" | grep -Ev ' Java_skiff_(vision_)?Native_') &&
    die 1 "the jar's library exports more than its native methods: $others"
  return 0
}

test_target() (
  [[ $SKIFF_ARCH == "$(uname -m)" ]] || die 2 "test the jar for $SKIFF_ARCH on such a machine"
  need_packages binutils
  package_target
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  write_test_models "$scratch"
  mkdir "$scratch/unpacked" "$scratch/temporary"

  step "The jar's content"
  cd "$scratch/unpacked" || exit
  jar --extract --file "$jar_file"
  diff -r native "$dist/jni"
  [[ -f META-INF/licenses/cpuinfo/LICENSE ]] || die 1 "the jar lacks its dependencies' licences"
  test_linux_library "native/linux-$SKIFF_ARCH/libskiff_jni.so"

  step "Programs that have only the jar"
  cd "$scratch" || exit
  # No OpenCL driver is loaded, as PoCL would replace the JVM's signal handlers.
  export SKIFF_CACHE_DIR=off SKIFF_OPENCL_LIBRARY=absent
  for program in BindingTest PaddleLiteTest VisionTest; do
    java -ea -Djava.library.path= -Djava.io.tmpdir=temporary -cp "$jar_file" \
      "$root/tests/java/$program.java"
  done
  rmdir temporary # which fails if the library's copy was left behind
)
