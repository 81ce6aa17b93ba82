/// What goes into a call. Parameters are the C API's keys in camel case, and `extra` takes those that have none.
library;

import 'dart:convert';
import 'dart:typed_data';

import 'results.dart';

Json _given(Json keys) => keys..removeWhere((_, value) => value == null);

extension type Message._(Json json) {
  /// [content] is a string, or a list of [Part]s.
  Message(String role, Object? content, {List<FunctionCall>? toolCalls, String? toolCallId})
    : json = _given({'role': role, 'content': content, 'tool_calls': toolCalls, 'tool_call_id': toolCallId});
}

/// A part of a message's content.
extension type Part._(Json json) {
  Part.text(String text) : json = {'type': 'text', 'text': text};

  /// Takes the bytes of a JPEG, PNG, WebP or GIF file. A phone's build can only pass those on to the cloud.
  Part.image(Uint8List file) : json = {'type': 'image_url', 'image_url': 'data:;base64,${base64Encode(file)}'};

  /// [format] is "rgb", "rgba", "bgra", "nv21" or "nv12". [stride] is the bytes from one row to the next, and
  /// [rotation] the degrees clockwise that turn it upright.
  Part.pixels(Uint8List bytes, String format, int width, int height, {int stride = 0, int rotation = 0})
    : json = {
        'type': 'image',
        'pixels': base64Encode(bytes),
        'format': format,
        'width': width,
        'height': height,
        'stride': stride,
        'rotation': rotation,
      };

  /// For a model that hears, or for the cloud.
  Part.recording(Pcm pcm)
    : json = {
        'type': 'input_audio',
        'input_audio': {'pcm': base64Encode(pcm.bytes), ...pcm.format},
      };
}

/// Whole frames of interleaved samples, as a device gives them.
final class Pcm {
  /// [type] is "int16" or "float32".
  Pcm(this.bytes, {int sampleRate = 16000, int channels = 1, String type = 'int16'})
    : format = {'type': type, 'sample_rate': sampleRate, 'channels': channels};

  final Uint8List bytes;
  final Json format;
}

extension type Request._(Json json) {
  /// Give either the whole conversation as [messages], or a [prompt] of plain text to continue.
  Request({
    List<Message>? messages,
    String? prompt,
    int? maxTokens,
    List<String>? stop,
    double? temperature,
    int? topK,
    double? topP,
    double? minP,
    double? repetitionPenalty,
    int? seed,
    Json? schema,
    List<Json>? tools,
    Object? toolChoice,
    bool? thinking,
    Json? rag,
    double? frequencyPenalty,
    double? presencePenalty,
    Json? logitBias,
    bool? stopRepetition,
    int? logprobs,
    bool? draft,
    bool? parallelToolCalls,
    int? maxTools,
    bool? strict,
    bool? showSchema,
    bool? continueFinalMessage,
    String? suffix,
    bool? truncate,
    Json? router,
    Json extra = const {},
  }) : json = _given({
         'messages': messages,
         'prompt': prompt,
         'max_tokens': maxTokens,
         'stop': stop,
         'temperature': temperature,
         'top_k': topK,
         'top_p': topP,
         'min_p': minP,
         'repetition_penalty': repetitionPenalty,
         'seed': seed,
         'schema': schema,
         'tools': tools,
         'tool_choice': toolChoice,
         'thinking': thinking,
         'rag': rag,
         'frequency_penalty': frequencyPenalty,
         'presence_penalty': presencePenalty,
         'logit_bias': logitBias,
         'stop_repetition': stopRepetition,
         'logprobs': logprobs,
         'draft': draft,
         'parallel_tool_calls': parallelToolCalls,
         'max_tools': maxTools,
         'strict': strict,
         'show_schema': showSchema,
         'continue_final_message': continueFinalMessage,
         'suffix': suffix,
         'truncate': truncate,
         'router': router,
         ...extra,
       });
}

extension type SpeechOptions._(Json json) {
  /// Live captions take only [language], [translate], [vocabulary] and [step]. Recordings take all but [step].
  SpeechOptions({
    String? language,
    bool? translate,
    String? vocabulary,
    bool? wordTimestamps,
    int? beamSize,
    bool? speakers,
    int? speakerCount,
    String? speakerModel,
    String? checkpoint,
    double? step,
    Json extra = const {},
  }) : json = _given({
         'language': language,
         'translate': translate,
         'vocabulary': vocabulary,
         'word_timestamps': wordTimestamps,
         'beam_size': beamSize,
         'speakers': speakers,
         'speaker_count': speakerCount,
         'speaker_model': speakerModel,
         'checkpoint': checkpoint,
         'step': step,
         ...extra,
       });
}

final class Audio {
  const Audio.file(String this.path) : samples = null, pcm = null;

  /// Mono, from -1 to 1, at 16 kHz.
  const Audio.samples(Float32List this.samples) : path = null, pcm = null;

  const Audio.pcm(Pcm this.pcm) : path = null, samples = null;

  final String? path;
  final Float32List? samples;
  final Pcm? pcm;
}
