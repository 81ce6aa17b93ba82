// A plain program, so that the package needs no other. tests/sdk/bindings/conftest.py fills the folder NOPAL_FIXTURES with
// models, and with what the command makes of them.
import 'dart:async';
import 'dart:convert';
import 'dart:io';
import 'dart:typed_data';

import 'package:nopal/nopal.dart';

String fixture(String name) => '${Platform.environment['NOPAL_FIXTURES']}/$name';

Float32List floats(String name) => Float32List.sublistView(File(fixture(name)).readAsBytesSync());

void expect(Object? found, Object? expected) {
  if (jsonEncode(found) != jsonEncode(expected)) throw StateError('expected $expected, but found $found');
}

Future<Object> failure(Future<Object?> work) =>
    work.then<Object>((_) => 'no failure', onError: (Object error) => error);

final endless = Request(prompt: '1, 2, 3, 4, 5, 6,', maxTokens: 2000);

Future<void> anAnswerStreamsAndItsSessionIsSaved(Runtime runtime) async {
  final model = await runtime.open(fixture('language.cact'));
  final (first, second) = (await model.session(), await model.session());
  model.close();
  final messages = [Message('user', 'Why is the sky blue?')], request = Request(messages: messages, maxTokens: 8);
  late final Completion completion;
  final pieces = await first.stream(request, onResult: (result) => completion = result).toList();
  expect(pieces.length > 1 && File(fixture('answer.txt')).readAsStringSync().startsWith(completion.response), true);
  expect(pieces.join(), completion.response);

  await first.save(fixture('dart.state'));
  await second.restore(fixture('dart.state'));
  expect((await second.complete(request)).cachedTokens > 0, true);
  await second.trim(dropCache: true);
  expect((await second.complete(request)).cachedTokens, 0);
  await runtime.trim(dropCache: true);
  expect((await second.complete(request)).cachedTokens, 0);

  const tool = '{"name": "f", "parameters": {"properties": {"z": {"const": "é🌵"}}, "required": ["z"]}}';
  final call = Request(messages: messages, maxTokens: 40, tools: [jsonDecode(tool) as Json], toolChoice: 'required');
  expect((await first.complete(call)).functionCalls.first.arguments, {'z': 'é🌵'});
  expect((await first.events(call).map((event) => event.arguments ?? '').toList()).join(), '{"z": "é🌵"}');
}

Future<void> eachWayOfCancellingLeavesTheSessionUsable(Runtime runtime) async {
  final session = await (await runtime.open(fixture('language.cact'))).session();
  expect((await session.stream(endless).first).isNotEmpty, true);

  final early = session.complete(endless);
  session.cancel();
  expect((await early).finishReason, 'cancelled');

  // The timer could not fire if the model ran on this isolate.
  Timer(const Duration(milliseconds: 200), session.cancel);
  expect((await session.complete(endless)).finishReason, 'cancelled');

  final last = session.complete(Request(prompt: '1, 2, 3,', maxTokens: 1));
  session.close();
  expect((await last).finishReason, 'length');
}

Future<void> errorsHaveAStatusAndACause(Runtime runtime) async {
  final missing = await failure(runtime.open('./absent🌵.cact')) as NopalException;
  expect(missing.status == Status.notFound && missing.message.contains('absent🌵.cact'), true);
  final session = await (await runtime.open(fixture('language.cact'), context: 4)).session();
  expect((await failure(session.stream(endless).toList()) as NopalException).status.name, 'tooLong');
  expect('${await failure(session.complete(Request(extra: {'heat': 1})))}'.contains('heat'), true);
  session.close();
  expect(await failure(session.stream(endless).toList()) is StateError, true);
}

Future<void> eventsComeBeforeTheirCallEnds(Runtime _) async {
  final events = <Event>[], runtime = await Runtime.create(threads: 1, onEvent: events.add);
  final model = await runtime.open(fixture('language.cact'), context: 64), session = await model.session();
  runtime.close();
  model.close();
  final chat = [Message('user', 'Hello. ' * 40), Message('assistant', 'Hi.'), Message('user', 'Bye.')];
  await session.complete(Request(messages: chat, maxTokens: 1));
  expect(events.where((event) => event.type == 'warning').single.message!.contains('dropped'), true);
  expect(events.any((event) => event.stage != null && event.done! <= event.total!), true);
}

Future<void> speechIsTranscribedAndCaptioned(Runtime runtime) async {
  final model = await runtime.open(fixture('speech.cact')), samples = floats('speech.f32');
  runtime.close();
  final transcript = await model.transcribe(Audio.file(fixture('speech.flac')), SpeechOptions(wordTimestamps: true));
  expect(transcript.text, File(fixture('transcript.txt')).readAsStringSync());
  expect(transcript.segments.first.words[1].text, ' began');
  final subtitles = await (await Runtime.create()).formatTranscript(transcript.segments, 'srt');
  expect(subtitles.text.startsWith('1\n00:00:'), true);
  expect((await model.segments(Audio.samples(samples)).first).text, transcript.segments.first.text);

  final captioner = await model.captioner(SpeechOptions(step: 15));
  final calls = [
    captioner.feed(samples.sublist(0, 9)),
    captioner.feed(Float32List.sublistView(samples, 9)),
    captioner.flush(),
  ];
  samples.fillRange(0, samples.length, 0);
  expect((await calls.wait).map((caption) => caption.confirmed).join().contains('confused complaint'), true);
}

Future<void> textsAreEmbeddedAndFound(Runtime runtime) async {
  final copy = File(fixture('embedding.cact')).copySync(fixture('dart.cact'));
  final model = await runtime.open(copy.path);
  expect((await model.embed(['Hi', 'Un café 🌵']))[1], floats('embedding.f32'));
  expect((await model.embed(['Hi ' * 999], truncate: true)).length, 1);

  final index = await model.index(path: fixture('transcript.txt'), file: fixture('dart.sqlite'));
  expect((await index.sync()).totalChunks, 1);
  expect((await index.add({'pets': 'The cat sleeps all day.'})).updated, 1);
  expect((await index.query('kitten', top: 1)).single.source, 'pets');
  expect((await index.query('kitten', sources: ['*.txt'])).length, 1);
  expect((await index.delete(['pets'])).removed, 1);

  for (final resource in [model, index]) {
    expect(File('/proc/self/maps').readAsStringSync().contains('dart.cact'), true);
    resource.close();
  }
  expect(File('/proc/self/maps').readAsStringSync().contains('dart.cact'), false);
}

Future<void> aConversationRunsItsTools(Runtime runtime) async {
  const schema = '{"properties": {"z": {"const": 7}}, "required": ["z"]}';
  final tool = Tool('f', '', jsonDecode(schema) as Json, (arguments) => 'z${arguments['z']}');
  final session = await (await runtime.open(fixture('language.cact'))).session();
  final options = Request(maxTokens: 40, temperature: 0, toolChoice: 'required');
  final chat = Conversation(session, tools: [tool], options: options, maxTurns: 1);
  final answer = await chat.ask('Call f');
  expect(chat.messages.sublist(2), [Message('tool', 'z7'), Message('assistant', answer.response)]);
}

Future<void> anAppFeedsPcmAndPixels(Runtime runtime) async {
  Uint8List bytes(String name) => File(fixture(name)).readAsBytesSync();
  final speech = await runtime.open(fixture('speech.cact'));
  final pcm = Pcm(bytes('speech.pcm'), sampleRate: 48000, channels: 2), captioner = await speech.captioner();
  expect((await speech.transcribe(Audio.pcm(pcm))).text.contains('confused complaint'), true);
  final stopped = failure(captioner.feedPcm(pcm));
  captioner.cancel();
  expect((await stopped as NopalException).status.name, 'cancelled');
  expect((await captioner.flush()).audioTime.round(), 5);

  final model = await runtime.open(fixture('vision.cact'));
  Future<double> ask(Part image) async {
    final messages = [
      Message('user', [image, Part.text('What?')]),
    ];
    return (await (await model.session()).complete(
      Request(messages: messages, maxTokens: 4, temperature: 0),
    )).confidence!;
  }

  expect(
    await ask(Part.image(bytes('picture.png'))),
    await ask(Part.pixels(bytes('picture.rgb'), 'rgb', 20, 10, rotation: 90)),
  );
  expect('${await failure(ask(Part.recording(Pcm(Uint8List(6), channels: 2))))}'.contains('6 bytes'), true);
}

/// Its server first hangs up, then answers, then redirects, and at last never ends its answer.
Future<void> theCloudIsReachedThroughTheAppsHttp(Runtime _) async {
  final server = await HttpServer.bind(InternetAddress.loopbackIPv4, 0), left = Completer<void>();
  final seen = <String>[], events = <Event>[];
  String piece(String text, [String? end]) =>
      'data: {"choices": [{"delta": {"content": "$text"}, "finish_reason": ${jsonEncode(end)}}]}\n\n';
  server.listen((request) async {
    final body = await utf8.decodeStream(request), headers = request.headers;
    seen.add('${headers.value('authorization')} ${headers.value('user-agent')} ${body.contains('¿Sí?')}');
    final socket = await request.response.detachSocket(writeHeaders: false);
    if (seen.length == 1) return socket.destroy();
    final status = seen.length == 3 ? '303 See Other\r\nLocation: /other' : '200 OK';
    socket.write('HTTP/1.1 $status\r\nConnection: close\r\nContent-Type: text/event-stream\r\n\r\n${piece('Él ')}');
    if (seen.length == 4) return left.complete(socket.drain<void>().whenComplete(socket.destroy));
    socket.write('${piece('dijo.', 'stop')}data: [DONE]\n\n');
    await socket.close();
    socket.destroy();
  });
  final cloud = {'base_url': 'http://127.0.0.1:${server.port}/v1', 'model': 'large'};
  final router = {'mode': 'cloud', 'cloud': cloud}, client = HttpClient()..userAgent = 'app';
  final runtime = await Runtime.create(extra: {'router': router}, onEvent: events.add);
  runtime.useHttpClient(client);
  await runtime.setCloudKey('secret');
  final session = await (await runtime.open(fixture('vision.cact'))).session();
  final request = Request(messages: [Message('user', '¿Sí?')]);

  expect((await session.complete(request)).response, 'Él dijo.');
  expect('${await failure(session.complete(request))}'.contains('303'), true);
  expect(await session.stream(request).first, 'Él ');
  await left.future;
  expect(seen, List.filled(4, 'Bearer secret app true'));
  expect(jsonEncode(events).contains('secret'), false);
  client.close();
  await server.close();
}

Future<void> aModelAndItsBackendsAreDescribed(Runtime runtime) async {
  expect((await runtime.backends()).any((backend) => backend.name == 'reference' && backend.available), true);
  final model = await runtime.open(fixture('language.cact'));
  expect(await model.tokenize('Hello world'), [19556, 905]);
  expect(
    [(await model.inspect())['family'], (await model.plan()).keys.toList()],
    [
      'llama',
      ['prefill', 'decode'],
    ],
  );
}

Future<void> main() async {
  final tests = [
    aModelAndItsBackendsAreDescribed,
    anAppFeedsPcmAndPixels,
    aConversationRunsItsTools,
    anAnswerStreamsAndItsSessionIsSaved,
    eachWayOfCancellingLeavesTheSessionUsable,
    errorsHaveAStatusAndACause,
    eventsComeBeforeTheirCallEnds,
    speechIsTranscribedAndCaptioned,
    textsAreEmbeddedAndFound,
    theCloudIsReachedThroughTheAppsHttp,
  ];
  for (final test in tests) {
    await test(await Runtime.create(threads: 1));
  }
  print('${tests.length} passed');
}
