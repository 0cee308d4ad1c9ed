// swift-tools-version:5.9
// Skiff for Swift. `scripts/package macos` and `scripts/package ios` copy this package, and put the
// XCFramework beside it.
import PackageDescription

let package = Package(
  name: "Skiff",
  platforms: [.macOS(.v11), .iOS(.v14)],
  products: [.library(name: "Skiff", targets: ["Skiff"])],
  targets: [
    .binaryTarget(name: "CSkiff", path: "CSkiff.xcframework"),
    .target(name: "Skiff", dependencies: ["CSkiff"], linkerSettings: [.linkedLibrary("c++")]),
    .testTarget(name: "SkiffTests", dependencies: ["Skiff"]),
  ]
)
