# shellcheck shell=bash disable=SC2154
# iOS and its simulator, as a Swift package. It serves macOS too, so that one project can have both.

# shellcheck source=../apple.sh
source "$root/scripts/apple.sh"

package_target() {
  is_mac || die 1 "iOS needs Apple's SDK: run this on a Mac with Xcode"
  package_swift ios iphoneos iphonesimulator macosx
}

test_target() (
  package_target
  step "The Swift package's tests, in the simulator"
  phone=$(xcrun simctl list devices available |
    sed -n 's/^ *iPhone.*(\([0-9A-F-]\{36\}\)).*/\1/p' | tail -n 1)
  [[ -n $phone ]] || die 1 "install an iOS simulator: xcodebuild -downloadPlatform iOS"
  cd "$swift_package" || exit
  xcodebuild test -quiet -scheme Skiff -destination "id=$phone"
)
