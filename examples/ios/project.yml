# XcodeGen makes the Xcode project from this file.
name: NopalExample
packages:
  Nopal:
    path: ../../dist/swift # what `tools/package.py apple` made
targets:
  NopalExample:
    type: application
    platform: iOS
    deploymentTarget: "17.0"
    sources: [Sources]
    dependencies:
      - package: Nopal
    settings:
      ARCHS: arm64
      CURRENT_PROJECT_VERSION: 1
      GENERATE_INFOPLIST_FILE: true
      INFOPLIST_KEY_NSMicrophoneUsageDescription: Captions are made on this device.
      INFOPLIST_KEY_UILaunchScreen_Generation: true
      MARKETING_VERSION: "1.0"
      PRODUCT_BUNDLE_IDENTIFIER: ai.nopal.example
      SWIFT_VERSION: "6.0"
