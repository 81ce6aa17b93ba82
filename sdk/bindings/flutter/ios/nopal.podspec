# Only bundles the framework, which `tools/package.py apple` adds. CocoaPods demands a home page.
Pod::Spec.new do |spec|
  spec.name = "nopal"
  spec.version = "0.1.0"
  spec.summary = "Language, speech and embedding models on the device"
  spec.homepage = "https://example.invalid/nopal"
  spec.license = { type: "Apache-2.0" }
  spec.author = "The Nopal authors"
  spec.source = { path: "." }
  spec.platform = :ios, "17.0"
  spec.vendored_frameworks = "CNopal.xcframework"
  spec.user_target_xcconfig = { "EXCLUDED_ARCHS[sdk=iphonesimulator*]" => "x86_64" }
end
