name: nopal
description: Language, speech and embedding models on the device.
version: 0.1.0
publish_to: none

environment:
  sdk: ^3.8.0
