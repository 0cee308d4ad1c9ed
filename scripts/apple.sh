# shellcheck shell=bash disable=SC2154
# What the targets macos and ios share: the XCFramework, and the Swift package around it.

apple=$root/build/apple
swift_package=$apple/Skiff

is_mac() { [[ $(uname) == Darwin ]]; }

# build_archive SDK: writes $apple/SDK/libCSkiff.a. The oldest systems are those of Package.swift.
build_archive() {
  local arch parts=() architectures=(arm64 x86_64) settings=(-DCMAKE_OSX_DEPLOYMENT_TARGET=11.0)
  [[ $1 != iphoneos ]] || architectures=(arm64)
  if [[ $1 != macosx ]]; then
    settings=(-DCMAKE_OSX_DEPLOYMENT_TARGET=14.0 -DCMAKE_SYSTEM_NAME=iOS -DSKIFF_BUILD_OPENCL=OFF)
  fi
  for arch in "${architectures[@]}"; do
    configure "apple/$1/$arch" "-DCMAKE_OSX_SYSROOT=$1" "-DCMAKE_OSX_ARCHITECTURES=$arch" \
      -DSKIFF_BUILD_CLI=OFF -DSKIFF_BUILD_VISION=OFF "${settings[@]}"
    compile "apple/$1/$arch" skiff_static
    parts+=("$apple/$1/$arch/libskiff.a")
  done
  lipo -create "${parts[@]}" -output "$apple/$1/libCSkiff.a"
}

# package_swift NAME SDK...
package_swift() {
  local sdk slices=() headers=$apple/headers
  rm -rf "$swift_package" "$headers"
  mkdir -p "$dist" "$headers/skiff" "$headers/CSkiff"
  cp include/skiff/{c_api,c_custom_operator,c_decoder,export}.h "$headers/skiff"
  # In a folder of its own, as Xcode copies the headers of all an app's XCFrameworks into one.
  cp swift/module.modulemap "$headers/CSkiff"
  for sdk in "${@:2}"; do
    build_archive "$sdk"
    slices+=(-library "$apple/$sdk/libCSkiff.a" -headers "$headers")
  done
  mkdir "$swift_package"
  cp -R swift/{Package.swift,Sources,Tests} "$apple/$2/arm64/licenses" "$swift_package"
  xcodebuild -create-xcframework "${slices[@]}" -output "$swift_package/CSkiff.xcframework" >&2
  (cd "$apple" && cmake -E tar cf "$dist/skiff-$version-swift-$1.zip" --format=zip Skiff)
}
