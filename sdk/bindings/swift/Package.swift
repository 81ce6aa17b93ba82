// swift-tools-version: 6.0
import PackageDescription

let package = Package(
  name: "Nopal",
  platforms: [.macOS(.v13), .iOS(.v16)],
  products: [.library(name: "Nopal", targets: ["Nopal"])],
  targets: [
    .systemLibrary(name: "CNopal", pkgConfig: "nopal"),
    .target(name: "Nopal", dependencies: ["CNopal"]),
    .executableTarget(name: "Example", dependencies: ["Nopal"]),
    .testTarget(name: "NopalTests", dependencies: ["Nopal"]),
  ]
)
