import 'dart:async';
import 'dart:convert';
import 'dart:io';
import 'dart:typed_data';

import 'errors.dart';
import 'native.dart';
import 'results.dart';

/// Sends the requests that a runtime relays. The policy, retries and wire format stay the library's.
final class CloudRelay {
  CloudRelay(this.client);

  HttpClient client;
  final _stops = <int, Completer<void>>{};

  /// Whether the event was one of its own.
  bool take(Json event) {
    switch (event) {
      case {'type': 'cloud_request', 'id': final int id}:
        unawaited(_send(id, event, (_stops[id] = Completer()).future));
      case {'type': 'cloud_request_end', 'id': final int id}:
        _stops.remove(id)?.complete();
      default:
        return false;
    }
    return true;
  }

  Future<void> _send(int id, Json wanted, Future<void> stop) async {
    void pass(Json piece, [List<int> bytes = const []]) {
      try {
        invoke('relay_cloud_reply', [piece..['id'] = id, Uint8List.fromList(bytes), bytes.length], Output.none);
      } on NopalException catch (error) {
        if (error.status != Status.cancelled) rethrow;
      }
    }

    try {
      final request = await client.postUrl(Uri.parse(wanted['url']! as String));
      unawaited(stop.then((_) => request.abort()));
      final body = base64Decode(wanted['body']! as String);
      (wanted['headers']! as Json).forEach((name, value) => request.headers.set(name, value!));
      request
        ..followRedirects = false
        ..contentLength = body.length
        ..add(body);

      final response = await request.close(), status = response.statusCode, lines = <String>[];
      response.headers.forEach((name, values) => lines.add('$name: ${values.join(', ')}'));
      pass({'status': status, 'headers': lines.join('\n')});
      final reading = response.listen((bytes) => pass({'status': status}, bytes));
      await Future.any([reading.asFuture<void>(), stop.then((_) => reading.cancel())]);
      pass({'end': true});
    } on Object catch (error) {
      // A FormatException would quote a header, which may hold the key.
      pass({'error': '${error is IOException ? error : error.runtimeType}'});
    }
  }
}
