name: nopal
description: Language, speech and embedding models on the device.
version: 0.1.0
publish_to: none

environment:
  sdk: ^3.8.0

# `tools/package.py` puts the native libraries in a copy of this package.
flutter:
  plugin:
    platforms:
      android:
        ffiPlugin: true
      ios:
        ffiPlugin: true
