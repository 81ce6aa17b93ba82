import 'dart:async';
import 'dart:io' show HttpClient;
import 'dart:typed_data';

import 'cloud.dart';
import 'handle.dart';
import 'native.dart';
import 'options.dart';
import 'results.dart';

/// Something native, which is freed when it is closed or collected. It belongs to the isolate that made it.
abstract final class Resource {
  Resource._(Handle this._open);

  Handle? _open;

  Handle get _handle => _open ?? (throw StateError('it is closed'));

  /// Calls in progress, and the resources that were made from this one, go on.
  void close() {
    _open?.release();
    _open = null;
  }

  /// Calls a function that takes this resource first, and ends in a result.
  Future<Json> _ask(
    String name,
    List<Object?> arguments, {
    void Function(Object?)? onPiece,
    Completer<void>? stop,
  }) async => await _handle.call(name, [_handle.address, ...arguments], onPiece: onPiece, stop: stop) as Json;

  /// The same, for one with no result.
  Future<void> _tell(String name, Object? argument) async =>
      _handle.call(name, [_handle.address, argument], output: Output.none);
}

/// The backends, their threads, and the store of models.
final class Runtime extends Resource {
  Runtime._(super.handle) : super._();

  /// On Android, give a [home], and name the [pluginLibraries] in the app's package. [onEvent] gets warnings and
  /// progress, on this isolate. [cores] is "performance", "all", or a list of their numbers.
  static Future<Runtime> create({
    int? threads,
    Object? cores,
    bool? lowPower,
    String? backend,
    String? config,
    String? home,
    List<String>? pluginLibraries,
    Json extra = const {},
    void Function(Event)? onEvent,
  }) async {
    final options = {
      'threads': threads,
      'cores': cores,
      'low_power': lowPower,
      'backend': backend,
      'config': config,
      'home': home,
      'plugin_libraries': pluginLibraries,
      ...extra,
    };
    final handle = Handle('runtime', await offload('runtime_create', [options, null, null], Output.handle));
    handle.onEvent = onEvent;
    return Runtime._(handle..passEvents());
  }

  /// Opens a .cact file. A GGUF file, a folder or a hub id is converted first, once, which may take minutes.
  Future<Model> open(String name, {int? context, String? draftModel}) async {
    final options = {'context': context, 'draft_model': draftModel};
    return Model._(await _handle.create('model_open', [name, options]));
  }

  Future<List<Backend>> backends() async => (await _ask('backends', [null])).list('backends');

  /// [format] is "txt", "srt" or "vtt". To format in parts, pass each result's `nextCue` as the next [firstCue].
  Future<FormattedTranscript> formatTranscript(
    List<Segment> segments,
    String format, {
    String? summary,
    int? firstCue,
  }) async {
    final request = {'segments': segments, 'format': format, 'summary': summary, 'first_cue': firstCue};
    return FormattedTranscript(await _ask('format_transcript', [request]));
  }

  /// The key for hand-offs, in place of the environment's.
  Future<void> setCloudKey(String? key) => _tell('set_cloud_key', key);

  /// Sends later hand-offs through [client], or else through a new one. A phone's build has no other way to the cloud.
  void useHttpClient([HttpClient? client]) {
    client ??= HttpClient();
    (_handle.relay ??= CloudRelay(client)).client = client;
    invoke('relay_cloud_requests', [_handle.address], Output.none);
  }

  /// For a memory warning: gives back what every model, session and index can, also during an answer.
  Future<void> trim({bool dropCache = false}) => _tell('runtime_trim', {'drop_cache': dropCache});

  /// Stops every call that has begun.
  void cancel() => notify('runtime_cancel', _handle.address);
}

/// One mapped file. It takes any number of calls at once.
final class Model extends Resource {
  Model._(super.handle) : super._();

  Future<Session> session() async => Session._(await _handle.create('session_create', [null]));

  /// The file: its family, size, quality and tensors.
  Future<Json> inspect() => _ask('inspect', [null]);

  /// Which backend runs each layer, and why.
  Future<Json> plan() => _ask('plan', [null]);

  Future<List<int>> tokenize(String text) async {
    final request = {'text': text};
    return (await _ask('tokenize', [request])).list('ids');
  }

  Future<Transcript> transcribe(Audio audio, [SpeechOptions? options]) async =>
      Transcript(await _transcribe(audio, options));

  /// Gives each segment as soon as it is known.
  Stream<Segment> segments(Audio audio, [SpeechOptions? options]) =>
      pieces((emit, stop) => _transcribe(audio, options, (segment) => emit(segment as Segment), stop));

  Future<Captioner> captioner([SpeechOptions? options]) async =>
      Captioner._(await _handle.create('stream_create', [options]));

  /// A vector for each text. Many texts in one call are faster than one in each. One that is too long needs [truncate].
  Future<List<Float32List>> embed(List<String> texts, {bool truncate = false}) async {
    final request = {'texts': texts, 'truncate': truncate}, rows = <Float32List>[];
    await _ask('embed', [request, Relay.embeddings, null], onPiece: (row) => rows.add(row as Float32List));
    return rows;
  }

  /// Give a [path] of documents to follow, a [file] to keep the index in, or both. A [name] is for `rag`.
  Future<Index> index({String? path, String? file, String? encoding, String? name}) async {
    final options = {'path': path, 'file': file, 'encoding': encoding, 'name': name};
    return Index._(await _handle.create('index_open', [options]));
  }

  Future<Json> _transcribe(
    Audio audio,
    SpeechOptions? options, [
    void Function(Object?)? onPiece,
    Completer<void>? stop,
  ]) async {
    final model = _handle.share(), runtime = model.runtime, file = {'file': audio.path};
    Handle? source;
    try {
      source = await switch (audio) {
        Audio(:final samples?) => runtime.create('audio_from_samples', [samples, samples.length]),
        Audio(:final pcm?) => runtime.create('audio_from_pcm', [pcm.bytes, pcm.bytes.length, pcm.format]),
        _ => runtime.create('audio_open', [file]),
      };
      final arguments = [model.address, source.address, options, onPiece == null ? null : Relay.objects, null];
      return await source.call('transcribe', arguments, onPiece: onPiece, stop: stop) as Json;
    } finally {
      source?.release();
      model.release();
    }
  }
}

/// One conversation's cache. Its calls take turns.
final class Session extends Resource {
  Session._(super.handle) : super._();

  Future<Completion> complete(Request request) async =>
      Completion(await _ask('complete', [request, null, null], stop: Completer()));

  /// Gives the answer as it grows, and the whole of it to [onResult]. Cancelling the subscription stops it.
  Stream<String> stream(Request request, {void Function(Completion)? onResult}) =>
      _stream('complete', Relay.text, request, onResult);

  /// As [stream], but also gives reasoning, pieces of tool calls, log-probabilities and warnings.
  Stream<CompletionEvent> events(Request request, {void Function(Completion)? onResult}) =>
      _stream('complete_events', Relay.objects, request, onResult);

  /// Ends the answers that have been asked for early, with results that hold the text so far.
  void cancel() => _handle.cancel();

  /// Gives memory back. The next request just works.
  Future<void> trim({bool dropCache = false}) => _tell('session_trim', {'drop_cache': dropCache});

  Future<void> save(String path) => _tell('session_save', path);

  Future<void> restore(String path) => _tell('session_restore', path);

  Stream<T> _stream<T>(String name, Relay relay, Request request, void Function(Completion)? onResult) =>
      pieces((emit, stop) async {
        final result = await _ask(name, [request, relay, null], onPiece: (piece) => emit(piece as T), stop: stop);
        onResult?.call(Completion(result));
      });
}

/// Live captions of one source. Its calls take turns.
final class Captioner extends Resource {
  Captioner._(super.handle) : super._();

  /// Takes mono samples, from -1 to 1, at 16 kHz.
  Future<Caption> feed(Float32List samples) => _caption('stream_feed', [samples, samples.length]);

  Future<Caption> feedPcm(Pcm pcm) => _caption('stream_feed_pcm', [pcm.bytes, pcm.bytes.length, pcm.format]);

  /// Confirms all that is pending.
  Future<Caption> flush() => _caption('stream_flush', []);

  /// Stops the calls that have been made. What they have not confirmed is lost.
  void cancel() => _handle.cancel();

  Future<Caption> _caption(String name, List<Object?> arguments) async =>
      Caption(await _ask(name, arguments, stop: Completer()));
}

/// Documents in one SQLite file. Its calls take turns.
final class Index extends Resource {
  Index._(super.handle) : super._();

  /// Reads what has changed under the index's path.
  Future<IndexChanges> sync() => _change('index_sync', {});

  /// Takes texts by their source, each in place of any earlier one.
  Future<IndexChanges> add(Map<String, String> documents) => _change('index_add', {
    'documents': [
      for (final MapEntry(:key, :value) in documents.entries) {'source': key, 'text': value},
    ],
  });

  Future<IndexChanges> delete(List<String> sources) => _change('index_delete', {'sources': sources});

  /// The chunks that match best, in that order. Dates are such as "2027-01-31". [rerank] is true, or a model's name.
  Future<List<Chunk>> query(
    String query, {
    int? top,
    List<String>? sources,
    String? since,
    String? until,
    Object? rerank,
  }) async {
    final request = {'query': query, 'top': top, 'sources': sources, 'since': since, 'until': until, 'rerank': rerank};
    return (await _ask('index_query', [request])).list('chunks');
  }

  Future<IndexChanges> _change(String name, Json request) async => IndexChanges(await _ask(name, [request]));
}
