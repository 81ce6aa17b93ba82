// Audio, transcription and live captions in the C API.
#include <nopal/speech.h>

#include "engine/speech/captions.h"
#include "engine/speech/handoff.h"
#include "engine/speech/transcription.h"
#include "models/speech/speakers/clustering.h"
#include "router/router.h"
#include "router/settings.h"
#include "sdk/c/boundary.h"
#include "sdk/c/exclusive.h"
#include "sdk/c/figures.h"
#include "sdk/c/handles.h"
#include "sdk/c/pcm.h"
#include "sdk/c/request_log.h"

namespace nopal::sdk {

constexpr audio::PcmFormat kPlainSamples{.is_float = true};

struct AudioHandle {
  std::shared_ptr<Runtime> runtime;
  std::unique_ptr<audio::Reader> reader;
  std::vector<float> last_read;
  Cancellations cancellations{0};
  std::atomic<bool> busy{false};
};

struct StreamHandle : engine::CaptionStream {
  using CaptionStream::CaptionStream;

  audio::PcmConverter pcm{kPlainSamples};
  Cancellations cancellations{0};
  std::atomic<bool> busy{false};
};

}  // namespace nopal::sdk

struct nopal_audio {
  std::shared_ptr<nopal::sdk::AudioHandle> object;
};

struct nopal_stream {
  std::shared_ptr<nopal::sdk::StreamHandle> object;
};

namespace nopal::sdk {
namespace {

static_assert(audio::kSampleRate == NOPAL_SAMPLE_RATE && speech::kSampleRate == NOPAL_SAMPLE_RATE);

constexpr double kDefaultStep = 0.4, kMaxStep = 15;
constexpr int kMaxBeamSize = 16;

speech::Samples read_samples(const float* samples, std::size_t count) {
  if (samples == nullptr && count > 0) fail(ErrorKind::kInvalidArgument, "the samples are NULL");
  return {samples, count};
}

std::span<const std::byte> read_pcm(const void* bytes, std::size_t size) {
  if (bytes == nullptr && size > 0) fail(ErrorKind::kInvalidArgument, "the PCM is NULL");
  return {static_cast<const std::byte*>(bytes), size};
}

audio::PcmFormat read_pcm_format(const char* text) {
  return sdk::read_pcm_format(*Request(text, "the PCM's format", {"type", "sample_rate", "channels"}));
}

std::shared_ptr<AudioHandle> make_audio(std::shared_ptr<Runtime> runtime, std::unique_ptr<audio::Reader> reader) {
  auto audio = std::make_shared<AudioHandle>();
  audio->runtime = std::move(runtime);
  audio->reader = std::move(reader);
  return audio;
}

int read_track(const Request& fields) {
  const Json* track = fields->find("track");
  if (track == nullptr) return audio::kDefaultTracks;
  if (*track == "all") return audio::kAllTracks;
  if (!track->is_number()) fields->reject("track", "a number from 1, or all");
  return static_cast<int>(fields->integer("track", 1, INT32_MAX));
}

std::unique_ptr<audio::Reader> open_reader(const char* options, CallContext& call) {
  const Request fields(options, "the audio's options", {"file", "standard_input", "microphone", "track"});
  const bool is_file = fields->find("file") != nullptr, is_microphone = fields->find("microphone") != nullptr;
  if (is_file + is_microphone + fields->boolean("standard_input", false) != 1) {
    fail(ErrorKind::kInvalidArgument, R"(the audio's options need one of "file", "standard_input" and "microphone")");
  }
  if (is_microphone) return audio::open_microphone(fields->string("microphone"));
  const int track = read_track(fields);
  return is_file ? audio::open_file(fields->string("file"), call, track) : audio::open_standard_input(call, track);
}

speech::Options read_speech_options(const Request& request) {
  const std::string language = request->string("language", "");
  return {.language = language == "auto" ? "" : language,
          .translate = request->boolean("translate", false),
          .vocabulary = request->string("vocabulary", ""),
          .beam_size = static_cast<std::size_t>(request->integer("beam_size", 1, kMaxBeamSize, 1))};
}

engine::TranscriptionRequest read_transcription_request(const char* text, const router::Policy& owner) {
  const Request fields(text, "the request",
                       {"language", "translate", "vocabulary", "beam_size", "word_timestamps", "speakers",
                        "speaker_count", "speaker_model", "checkpoint", "router"});
  const router::PolicyOverrides overrides = router::read_overrides(fields->find("router"));
  if (overrides.dry_run || overrides.has_documents)
    fields->reject("router", R"(without "dry_run" and "documents", which are for completions)");
  const auto count = static_cast<std::size_t>(fields->integer("speaker_count", 1, speech::speakers::kMaxSpeakers, 0));
  std::string speaker_model = fields->string("speaker_model", "");
  return {read_speech_options(fields),
          router::narrow_policy(owner, engine::speech_threshold(owner), overrides),
          fields->boolean("word_timestamps", false),
          fields->boolean("speakers", count > 0 || !speaker_model.empty()),
          count,
          std::move(speaker_model),
          fields->string("checkpoint", "")};
}

Json describe_language(const std::string& language) { return language.empty() ? Json() : Json(language); }

Json describe_word(const speech::Word& word) {
  return {{"start", rounded(word.start, 3)},
          {"end", rounded(word.end, 3)},
          {"text", word.text},
          {"confidence", rounded(word.confidence, 4)}};
}

Json describe_segment(const engine::TranscriptSegment& segment) {
  Json description = describe_word(segment);
  description["cloud_handoff"] = segment.cloud_handoff;
  description["language"] = describe_language(segment.language);
  if (segment.speaker > 0) description["speaker"] = segment.speaker;
  for (const speech::Word& word : segment.words) {
    Json& described = description["words"].emplace_back(describe_word(word));
    if (segment.speaker > 0) described["speaker"] = segment.speaker;
  }
  return description;
}

Json describe_gap(const speech::Gap& gap) { return {{"start", rounded(gap.start, 3)}, {"end", rounded(gap.end, 3)}}; }

template <class Item, class Describe>
Json describe_each(const std::vector<Item>& items, const Describe& describe) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(describe({item}));
  return list;
}

Json transcribe(Model& model, AudioHandle& source, const char* request, nopal_segment_callback on_segment, void* user) {
  const Stopwatch time;
  CallContext call(model.runtime(), source.cancellations);
  Json segments = Json::array();
  const auto listener = [&](const engine::TranscriptSegment& segment) {
    if (on_segment != nullptr) return on_segment(user, dump_json(describe_segment(segment)).c_str()) == 0;
    segments.push_back(describe_segment(segment));
    return true;
  };
  const engine::TranscriptionResult transcript = engine::transcribe(
      model, *source.reader, read_transcription_request(request, model.runtime().router->policy()), listener, call);

  Json description = {{"text", transcript.text},
                      {"language", describe_language(transcript.language)},
                      {"duration", rounded(transcript.duration, 3)},
                      {"gaps", describe_each(transcript.gaps, describe_gap)},
                      {"backends", transcript.backends}};
  if (on_segment == nullptr) description["segments"] = std::move(segments);
  description["finish_reason"] = transcript.is_cancelled ? "cancelled" : "stop";
  description["total_time_ms"] = rounded(time.seconds() * 1e3, 3);
  description.update(describe_memory());
  return description;
}

Json feed_stream(nopal_stream* stream, std::span<const std::byte> bytes, const audio::PcmFormat& format, bool flush) {
  const auto self = share(stream);
  const Exclusive exclusive(self->busy);
  std::vector<float> samples;
  // A flush counts as plain samples, so it too takes what the resampler still holds.
  if (self->pcm.format() != format) std::exchange(self->pcm, audio::PcmConverter(format)).finish(samples);
  self->pcm.push(bytes, samples);
  const engine::CaptionUpdate update = self->feed(samples, flush, self->cancellations);
  return {{"confirmed", update.text},
          {"pending", update.pending},
          {"words", describe_each(update.confirmed, describe_word)},
          {"segments", describe_each(update.segments, describe_segment)},
          {"gaps", describe_each(update.gaps, describe_gap)},
          {"audio_time", rounded(update.audio_time, 3)},
          {"language", describe_language(update.language)},
          {"cpu_share", rounded(update.cpu_share, 4)}};
}

}  // namespace
}  // namespace nopal::sdk

using namespace nopal;
using namespace nopal::sdk;

nopal_status nopal_audio_open(nopal_runtime* runtime, const char* options, nopal_audio** audio) {
  return create(audio, [&] {
    const auto self = share(runtime);
    CallContext call(*self);
    return make_audio(self, open_reader(options, call));
  });
}

nopal_status nopal_audio_from_samples(nopal_runtime* runtime, const float* samples, size_t count, nopal_audio** audio) {
  return create(audio, [&] { return make_audio(share(runtime), audio::open_samples(read_samples(samples, count))); });
}

nopal_status nopal_audio_from_pcm(nopal_runtime* runtime, const void* bytes, size_t size, const char* format,
                                  nopal_audio** audio) {
  return create(audio, [&] {
    const auto self = share(runtime);
    audio::PcmConverter converter(read_pcm_format(format));
    std::vector<float> samples;
    converter.push(read_pcm(bytes, size), samples);
    converter.finish(samples);
    return make_audio(self, audio::open_samples(samples));
  });
}

nopal_status nopal_audio_read(nopal_audio* audio, const float** samples, size_t* count) {
  return guard([&] {
    if (samples == nullptr || count == nullptr) fail(ErrorKind::kInvalidArgument, "the place for the samples is NULL");
    *samples = nullptr;
    *count = 0;
    const auto self = share(audio);
    const Exclusive exclusive(self->busy);
    CallContext call(*self->runtime, self->cancellations);
    self->last_read.clear();
    if (!self->reader->read(self->last_read, call)) return;
    self->last_read.reserve(1);  // so that only the end is NULL
    *samples = self->last_read.data();
    *count = self->last_read.size();
  });
}

void nopal_audio_cancel(nopal_audio* audio) {
  if (audio != nullptr) ++audio->object->cancellations;
}

void nopal_audio_free(nopal_audio* audio) { delete audio; }

nopal_status nopal_transcribe(nopal_model* model, nopal_audio* audio, const char* request,
                              nopal_segment_callback on_segment, void* user, nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(model);
    const auto source = share(audio);
    const Exclusive exclusive(source->busy);
    return logged(*self, "transcription", [&] { return transcribe(*self, *source, request, on_segment, user); });
  });
}

nopal_status nopal_stream_create(nopal_model* model, const char* options, nopal_stream** stream) {
  return create(stream, [&] {
    const Request fields(options, "the stream's options", {"language", "translate", "vocabulary", "step"});
    return std::make_shared<StreamHandle>(share(model), read_speech_options(fields),
                                          fields->number("step", 0, kMaxStep, kDefaultStep));
  });
}

nopal_status nopal_stream_feed(nopal_stream* stream, const float* samples, size_t count, nopal_result** result) {
  return respond(
      result, [&] { return feed_stream(stream, std::as_bytes(read_samples(samples, count)), kPlainSamples, false); });
}

nopal_status nopal_stream_feed_pcm(nopal_stream* stream, const void* bytes, size_t size, const char* format,
                                   nopal_result** result) {
  return respond(result, [&] { return feed_stream(stream, read_pcm(bytes, size), read_pcm_format(format), false); });
}

nopal_status nopal_stream_flush(nopal_stream* stream, nopal_result** result) {
  return respond(result, [&] { return feed_stream(stream, {}, kPlainSamples, true); });
}

void nopal_stream_cancel(nopal_stream* stream) {
  if (stream != nullptr) ++stream->object->cancellations;
}

void nopal_stream_free(nopal_stream* stream) { delete stream; }
