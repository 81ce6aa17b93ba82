# `tools/package.py apple` adds the framework and the headers. CocoaPods demands a home page.
Pod::Spec.new do |spec|
  spec.name = "nopal"
  spec.version = "0.1.0"
  spec.summary = "Language, speech and embedding models on the device"
  spec.homepage = "https://example.invalid/nopal"
  spec.license = { type: "Apache-2.0" }
  spec.author = "The Nopal authors"
  spec.source = { path: "." }
  spec.platform = :ios, "17.0"
  spec.source_files = "cpp/*.{cpp,h}", "ios/*.mm"
  spec.vendored_frameworks = "ios/CNopal.xcframework"
  spec.pod_target_xcconfig = { "HEADER_SEARCH_PATHS" => "\"$(PODS_TARGET_SRCROOT)/include\"" }
  install_modules_dependencies(spec)
end
