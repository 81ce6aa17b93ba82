// swift-tools-version: 6.0
import Foundation
import PackageDescription

// `tools/package.py apple` makes the framework. Without it, the library must be installed.
let framework = "CNopal.xcframework"
let hasFramework = FileManager.default.fileExists(atPath: Context.packageDirectory + "/" + framework)

let package = Package(
  name: "Nopal",
  platforms: [.macOS(.v14), .iOS(.v17)],
  products: [.library(name: "Nopal", targets: ["Nopal"])],
  targets: [
    hasFramework ? .binaryTarget(name: "CNopal", path: framework) : .systemLibrary(name: "CNopal", pkgConfig: "nopal"),
    .target(name: "Nopal", dependencies: ["CNopal"]),
    .executableTarget(name: "Example", dependencies: ["Nopal"]),
    .testTarget(name: "NopalTests", dependencies: ["Nopal"]),
  ]
)
