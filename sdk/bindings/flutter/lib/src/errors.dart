/// The statuses of the C API, in its order. One that a later library added is an [internalError].
enum Status {
  invalidArgument,
  notFound,
  badFile,
  unsupported,
  tooLong,
  ioFailed,
  networkFailed,
  backendFailed,
  outOfMemory,
  cancelled,
  busy,
  internalError,
}

final class NopalException implements Exception {
  const NopalException(this.status, this.message);

  final Status status;
  final String message;

  @override
  String toString() => 'NopalException: $message';
}
