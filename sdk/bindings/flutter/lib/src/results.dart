/// What comes out of a call. Getters are the C API's keys in camel case, and `json` has every key.
library;

typedef Json = Map<String, Object?>;

extension Keys on Json {
  T at<T>(String key) => this[key] as T;
  double number(String key) => at<num>(key).toDouble();
  List<T> list<T>(String key) => at<List<Object?>?>(key)?.cast() ?? [];
}

/// A "warning" has a [message], and "progress" has the rest. Ignore other types.
extension type Event(Json json) {
  String get type => json.at('type');
  String? get message => json.at('message');
  String? get stage => json.at('stage');
  double? get done => json.at<num?>('done')?.toDouble();
  double? get total => json.at<num?>('total')?.toDouble();
}

extension type Backend(Json json) {
  String get name => json.at('name');
  bool get available => json.at('available');

  /// Why it is not.
  String? get reason => json.at('reason');
  String? get description => json.at('description');
}

extension type Completion(Json json) {
  String get response => json.at('response');

  /// "stop", "tool_calls", "length", "repetition" or "cancelled".
  String get finishReason => json.at('finish_reason');
  List<FunctionCall> get functionCalls => json.list('function_calls');
  String? get reasoning => json.at('reasoning');
  List<Chunk> get sources => json.list('sources');
  double? get confidence => json.at<num?>('confidence')?.toDouble();
  bool get cloudHandoff => json.at('cloud_handoff');
  int get prefillTokens => json.at('prefill_tokens');
  int get cachedTokens => json.at('cached_tokens');
  int get decodeTokens => json.at('decode_tokens');
  int get draftedTokens => json.at('drafted_tokens');
  int get acceptedTokens => json.at('accepted_tokens');
  int get forcedTokens => json.at('forced_tokens');
  String? get stopString => json.at('stop_string');
  int get droppedMessages => json.at('dropped_messages');
  List<String> get droppedTools => json.list('dropped_tools');
  List<TokenLogprobs> get logprobs => json.list('logprobs');
  int? get seed => json.at('seed');
  bool get confidenceCalibrated => json.at('confidence_calibrated');
  double? get confidenceThreshold => json.at<num?>('confidence_threshold')?.toDouble();
  String? get cloudHandoffReason => json.at('cloud_handoff_reason');
  double get timeToFirstTokenMs => json.number('time_to_first_token_ms');
  double get totalTimeMs => json.number('total_time_ms');
  double get prefillTps => json.number('prefill_tps');
  double get decodeTps => json.number('decode_tps');
  double get ramUsageMb => json.number('ram_usage_mb');
  double get ramPrivateMb => json.number('ram_private_mb');
  List<String> get backends => json.list('backends');
  List<Recovery> get recoveries => json.list('recoveries');
}

/// A piece of an answer in progress: "text", "reasoning", "tool_call", "logprobs", "sources", "retraction" or
/// "warning". Ignore other types. A call's first piece has its [name].
extension type CompletionEvent(Json json) {
  String get type => json.at('type');
  String? get text => json.at('text');
  int? get index => json.at('index');
  String? get name => json.at('name');
  String? get id => json.at('id');
  String? get arguments => json.at('arguments');
  TokenLogprobs? get logprobs => json.at('logprobs');
  List<Chunk>? get sources => json.at<List<Object?>?>('sources')?.cast();
  String? get message => json.at('message');
}

extension type TokenLogprobs(Json json) {
  String get token => json.at('token');
  List<int> get bytes => json.list('bytes');
  double get logprob => json.number('logprob');
  List<TokenLogprobs> get topLogprobs => json.list('top_logprobs');
}

extension type Recovery(Json json) {
  String get backend => json.at('backend');
  String get reason => json.at('reason');
}

extension type FunctionCall(Json json) {
  /// Only the cloud's calls have one.
  String? get id => json.at('id');
  String get name => json.at('name');
  Json get arguments => json.at('arguments');
}

extension type Transcript(Json json) {
  String get text => json.at('text');
  String? get language => json.at('language');
  double get duration => json.number('duration');
  List<Segment> get segments => json.list('segments');
  List<Gap> get gaps => json.list('gaps');
  String get finishReason => json.at('finish_reason');
}

extension type Word(Json json) {
  double get start => json.number('start');
  double get end => json.number('end');
  String get text => json.at('text');
  double get confidence => json.number('confidence');
}

extension type Segment(Json json) implements Word {
  bool get cloudHandoff => json.at('cloud_handoff');
  String? get language => json.at('language');
  int? get speaker => json.at('speaker');
  List<Word> get words => json.list('words');
}

/// A stretch that may be speech, and has no text.
extension type Gap(Json json) {
  double get start => json.number('start');
  double get end => json.number('end');
}

extension type FormattedTranscript(Json json) {
  String get text => json.at('text');
  int get nextCue => json.at('next_cue');
}

extension type Caption(Json json) {
  /// New text, which will not change.
  String get confirmed => json.at('confirmed');

  /// All that may still change.
  String get pending => json.at('pending');
  List<Word> get words => json.list('words');
  List<Segment> get segments => json.list('segments');
  List<Gap> get gaps => json.list('gaps');
  double get audioTime => json.number('audio_time');
  String? get language => json.at('language');
}

extension type Chunk(Json json) {
  String get source => json.at('source');
  double get score => json.number('score');
  String get heading => json.at('heading');
  String get content => json.at('content');
  String get location => json.at('location');
  int? get page => json.at('page');
  int? get row => json.at('row');
  int? get seconds => json.at('seconds');
  String? get date => json.at('date');
}

extension type IndexChanges(Json json) {
  int get updated => json.at('updated');
  int get removed => json.at('removed');
  List<String> get skipped => json.list('skipped');
  int get embeddedChunks => json.at('embedded_chunks');
  int get totalChunks => json.at('total_chunks');
}
