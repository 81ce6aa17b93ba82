import 'dart:io';

import 'package:nopal/nopal.dart';

Future<void> main(List<String> arguments) async {
  final runtime = await Runtime.create();
  final session = await (await runtime.open(arguments[0])).session();
  final request = Request(messages: [Message('user', 'Why is the sky blue?')], maxTokens: 32);
  await session.stream(request).forEach(stdout.write);
}
