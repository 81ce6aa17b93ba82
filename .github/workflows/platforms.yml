# The platforms that .ci/run cannot reach. The models are the tiny ones in tests/formats.
name: Platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

env:
  MODEL: tests/formats/v1/llama.cact

jobs:
  linux-arm64:
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      # With CI set, a test that lacks the evaluation data would fail, where it otherwise skips.
      - run: env -u CI ./dev test

  macos:
    runs-on: macos-15
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: brew install autoconf automake libtool ninja
      - run: git clone https://github.com/microsoft/vcpkg "$RUNNER_TEMP/vcpkg"
      - name: Build with the tests
        env:
          VCPKG_ROOT: ${{ runner.temp }}/vcpkg
        run: |
          cmake --preset vcpkg -DNOPAL_BUILD_TESTS=ON -DNOPAL_LINK_DEPENDENCIES=ON -DVCPKG_MANIFEST_FEATURES=tests \
            -DNOPAL_WITH_DECODING=OFF
          cmake --build --preset vcpkg
      - run: ctest --test-dir build-vcpkg --output-on-failure
      - run: build-vcpkg/bin/nopal check-plugin build-vcpkg/lib/nopal/backends/libnopal_neon.so --strict
      - run: build-vcpkg/bin/nopal run "$MODEL" -p Hi --max-tokens 8

  android:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: gradle/actions/setup-gradle@v4
        with:
          gradle-version: "8.14"
      - run: ./dev build
      - run: git clone https://github.com/microsoft/vcpkg "$RUNNER_TEMP/vcpkg"
      - run: VCPKG_ROOT="$RUNNER_TEMP/vcpkg" tools/package.py android --emulator
      - run: gradle --project-dir examples/android assembleDebug
      - name: Let the emulator use KVM
        run: sudo chmod a+rw /dev/kvm
      - uses: reactivecircus/android-emulator-runner@v2
        with:
          api-level: 35
          arch: x86_64
          # The app makes a runtime as it starts, so it stays alive only if its libraries work.
          script: |
            build/bin/nopal benchmark "$MODEL" --android build-android-emulator --prefill 16 --decode 8
            adb install examples/android/build/outputs/apk/debug/nopal-example-debug.apk
            adb shell am start -W -n ai.nopal.example/.MainActivity
            sleep 5 && adb shell pidof ai.nopal.example
      - uses: actions/upload-artifact@v4
        with:
          name: android
          path: dist

  ios:
    runs-on: macos-15
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: brew install autoconf automake libtool ninja xcodegen
      - run: git clone https://github.com/microsoft/vcpkg "$RUNNER_TEMP/vcpkg"
      - run: VCPKG_ROOT="$RUNNER_TEMP/vcpkg" tools/package.py apple
      - name: Answer through the Swift package on macOS
        run: swift run --package-path dist/swift Example "$PWD/$MODEL"
      - name: Build the app
        working-directory: examples/ios
        run: |
          xcodegen
          xcodebuild -scheme NopalExample -destination "generic/platform=iOS Simulator" -derivedDataPath "$RUNNER_TEMP/app"
      - name: Answer in the simulator, and start the app
        run: |
          device=$(xcrun simctl create nopal "iPhone 16")
          xcrun simctl bootstatus "$device" -b
          library=$PWD/build-ios-simulator/lib
          xcrun --sdk iphonesimulator clang -target arm64-apple-ios17.0-simulator examples/answer.c -I sdk/include \
            -L "$library" -lnopal -rpath "$library" -o answer
          xcrun simctl spawn "$device" "$PWD/answer" "$PWD/$MODEL"
          xcrun simctl install "$device" "$RUNNER_TEMP/app/Build/Products/Debug-iphonesimulator/NopalExample.app"
          xcrun simctl launch "$device" ai.nopal.example
