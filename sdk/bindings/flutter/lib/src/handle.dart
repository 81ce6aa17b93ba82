import 'dart:async';
import 'dart:convert';
import 'dart:ffi';
import 'dart:isolate';
import 'dart:typed_data';

import 'cloud.dart';
import 'native.dart';
import 'results.dart';

const _betweenEvents = Duration(milliseconds: 100);

/// A hand-off waits for this.
const _betweenRelayedEvents = Duration(milliseconds: 20);

/// Apart from its callers, so that the closure holds only what can be sent.
Future<Object?> offload(String name, List<Object?> arguments, Output output, [SendPort? port]) =>
    Isolate.run(() => invoke(name, arguments, output, port), debugName: 'nopal');

Object? _snapshot(Object? argument) => switch (argument) {
  Float32List() => Float32List.fromList(argument),
  Uint8List() => Uint8List.fromList(argument),
  Map<Object?, Object?>() => jsonEncode(argument),
  _ => argument,
};

/// Freed by its last user, or when it is collected. It is a user of its runtime, which has its events.
final class Handle implements Finalizable {
  Handle(this._kind, Object? address, [this._runtime]) : address = address as int {
    _finalizer.attach(this, Pointer.fromAddress(this.address), detach: this);
  }

  static final _finalizers = <String, NativeFinalizer>{};

  final String _kind;
  final int address;
  final Handle? _runtime;
  void Function(Event)? onEvent;
  CloudRelay? relay;
  final _stops = <Completer<void>>{};
  Future<void> _turn = Future.value();
  int _users = 1;

  NativeFinalizer get _finalizer => _finalizers[_kind] ??= NativeFinalizer(library.lookup('nopal_${_kind}_free'));

  Handle get runtime => _runtime ?? this;

  Handle share() => this.._users += 1;

  void release() {
    if (--_users > 0) return;
    _finalizer.detach(this);
    notify('${_kind}_free', address);
    _runtime?.release();
  }

  /// Calls a function that takes this handle first, and makes one of the kind that its name begins with.
  Future<Handle> create(String name, List<Object?> arguments) async {
    runtime.share();
    try {
      final made = await call(name, [address, ...arguments], output: Output.handle);
      return Handle(name.split('_').first, made, runtime.share());
    } finally {
      runtime.release();
    }
  }

  /// Dart cannot take a callback's text on a thread of the library's, so it asks. The listener's exception is the
  /// zone's, and harms no call.
  void passEvents() {
    final listener = runtime.onEvent, relay = runtime.relay;
    if (listener == null && relay == null) return;
    final taken = invoke('take_events', [runtime.address, null], Output.result) as Json;
    for (final event in taken.list<Json>('events')) {
      if (relay?.take(event) ?? false) continue;
      if (listener != null) Zone.current.runUnaryGuarded(listener, Event(event));
    }
  }

  /// [onPiece] gets what a [Relay] sends. Completing [stop] cancels the call.
  Future<Object?> call(
    String name,
    List<Object?> arguments, {
    Output output = Output.result,
    void Function(Object?)? onPiece,
    Completer<void>? stop,
  }) async {
    // The caller may change its lists and buffers while the call waits for its turn.
    final copies = arguments.map(_snapshot).toList();
    share();
    if (stop != null) _stops.add(stop);
    final previous = _turn, finished = Completer<void>();
    if (_kind != 'runtime' && _kind != 'model') _turn = finished.future;
    await previous;

    final port = RawReceivePort(onPiece);
    final watch = Timer.periodic(runtime.relay == null ? _betweenEvents : _betweenRelayedEvents, (_) => passEvents());
    // A cancellation that comes before the call has begun is lost, so it is repeated.
    unawaited(
      stop?.future.then((_) async {
        while (!finished.isCompleted) {
          notify('${_kind}_cancel', address);
          await Future<void>.delayed(const Duration(milliseconds: 10));
        }
      }),
    );
    try {
      return await offload(name, copies, output, port.sendPort);
    } finally {
      port.close();
      watch.cancel();
      passEvents();
      _stops.remove(stop);
      finished.complete();
      release();
    }
  }

  /// Stops the call in progress, and those that wait for their turn.
  void cancel() {
    for (final stop in _stops.where((stop) => !stop.isCompleted)) {
      stop.complete();
    }
  }
}

/// Begins [work] when it is listened to. Cancelling the subscription stops it, and completes when it has stopped.
Stream<T> pieces<T>(Future<void> Function(void Function(T) emit, Completer<void> stop) work) {
  final controller = StreamController<T>(), stop = Completer<void>();
  controller.onListen = () {
    final ended = Future.sync(() => work(controller.add, stop)).catchError(controller.addError);
    unawaited(ended.whenComplete(controller.close));
    controller.onCancel = () {
      if (!stop.isCompleted) stop.complete();
      return ended;
    };
  };
  return controller.stream;
}
