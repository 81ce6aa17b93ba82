/// The C API, on the isolate that may block. Every argument that it takes here is a pointer or a size: one word.
library;

import 'dart:convert';
import 'dart:ffi';
import 'dart:io';
import 'dart:isolate';
import 'dart:typed_data';

import 'errors.dart';

final _process = DynamicLibrary.process();

/// An app may have the library linked in.
final library = _process.providesSymbol('nopal_version')
    ? _process
    : DynamicLibrary.open(switch (Platform.operatingSystem) {
        'android' => 'libnopal.so',
        'ios' => 'CNopal.framework/CNopal',
        'macos' => 'libnopal.0.dylib',
        _ => 'libnopal.so.0',
      });

final _calloc = _process.lookupFunction<Pointer<Uint8> Function(Size, Size), Pointer<Uint8> Function(int, int)>(
  'calloc',
);
final _free = _process.lookupFunction<Void Function(Pointer), void Function(Pointer)>('free');
final _strlen = _process.lookupFunction<Size Function(Pointer), int Function(Pointer)>('strlen');
final _lastError = library.lookupFunction<Pointer<Uint8> Function(), Pointer<Uint8> Function()>('nopal_last_error');
final _resultJson = library.lookupFunction<Pointer<Uint8> Function(IntPtr), Pointer<Uint8> Function(int)>(
  'nopal_result_json',
);

/// What a function's last argument receives, if anything.
enum Output { none, handle, result }

/// A callback that sends what it gets to a port: strings, JSON objects as maps, or a [Float32List] for each text.
enum Relay { text, objects, embeddings }

/// For the functions that cancel and free.
void notify(String name, int address) =>
    library.lookupFunction<Void Function(IntPtr), void Function(int)>('nopal_$name')(address);

/// Returns an address or decoded JSON, as [output] says. Only a [Relay] needs the [port].
Object? invoke(String name, List<Object?> arguments, Output output, [SendPort? port]) {
  final cleanups = <void Function()>[];

  Pointer<Uint8> copy(List<int> bytes) {
    final memory = _calloc(bytes.length + 1, 1);
    if (memory == nullptr) throw const NopalException(Status.outOfMemory, 'out of memory');
    cleanups.add(() => _free(memory));
    return memory..asTypedList(bytes.length).setAll(0, bytes);
  }

  int callback(Relay relay) {
    final callable = _callable(relay, port!);
    cleanups.add(callable.close);
    return callable.nativeFunction.address;
  }

  int word(Object? argument) => switch (argument) {
    null => 0,
    int() => argument,
    String() when argument.contains('\u0000') => throw ArgumentError('a name cannot hold a NUL character'),
    String() => copy(utf8.encode(argument)).address,
    Float32List() => copy(Uint8List.sublistView(argument)).address,
    Uint8List() => copy(argument).address,
    Relay() => callback(argument),
    _ => word(jsonEncode(argument)),
  };

  try {
    final place = copy(Uint8List(sizeOf<IntPtr>())).cast<IntPtr>();
    final status = _call(name, [...arguments.map(word), if (output != Output.none) place.address]);
    if (status != 0) {
      throw NopalException(Status.values.elementAtOrNull(status - 1) ?? Status.internalError, _read(_lastError()));
    }
    if (output != Output.result) return place.value;
    final json = _read(_resultJson(place.value));
    notify('result_free', place.value);
    return jsonDecode(json);
  } finally {
    for (final cleanup in cleanups) {
      cleanup();
    }
  }
}

String _read(Pointer<Uint8> text, [int? size]) =>
    utf8.decode(text.asTypedList(size ?? _strlen(text)), allowMalformed: true);

NativeCallable<Function> _callable(Relay relay, SendPort port) {
  int send(Iterable<Object?> pieces) {
    pieces.forEach(port.send);
    return 0;
  }

  int text(int _, Pointer<Uint8> text, int size) => send([_read(text, size)]);
  int object(int _, Pointer<Uint8> json) => send([jsonDecode(_read(json))]);
  int rows(int _, Pointer<Float> values, int rows, int width) =>
      send([for (var row = 0; row < rows; row++) Float32List.fromList((values + row * width).asTypedList(width))]);

  return switch (relay) {
    Relay.text => NativeCallable<Int Function(IntPtr, Pointer<Uint8>, Size)>.isolateLocal(text, exceptionalReturn: 1),
    Relay.objects => NativeCallable<Int Function(IntPtr, Pointer<Uint8>)>.isolateLocal(object, exceptionalReturn: 1),
    Relay.embeddings => NativeCallable<Int Function(IntPtr, Pointer<Float>, Size, Size)>.isolateLocal(
      rows,
      exceptionalReturn: 1,
    ),
  };
}

/// In C's calling conventions the caller removes the arguments, so a function ignores those that it does not have.
int _call(String name, List<int> words) {
  final function = library
      .lookupFunction<
        Int32 Function(IntPtr, IntPtr, IntPtr, IntPtr, IntPtr, IntPtr),
        int Function(int, int, int, int, int, int)
      >('nopal_$name');
  return Function.apply(function, [...words, for (var count = words.length; count < 6; count++) 0]) as int;
}
