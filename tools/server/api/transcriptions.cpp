// /v1/audio/transcriptions, /v1/audio/translations and /nopal/transcript
#include <cmath>

#include "tools/server/api/transcript.h"
#include "tools/server/api/wire.h"

namespace nopal::server {
namespace {

// A small file can hold days of silence.
constexpr double kMaxAudioHours = 8;

constexpr Metric kAudioSeconds{"nopal_transcribed_seconds_total", "Length of the recordings that were transcribed"};

std::string without_path(std::string message, const std::string& path) {
  const std::size_t place = message.find(path);
  return place == std::string::npos ? message : message.replace(place, path.size(), "the file");
}

// A form has only text. The library says what is wrong with a value that is no number.
Json number_or_text(const std::string& value) {
  const Json number = Json::parse(value, nullptr, false);
  return number.is_number() ? number : Json(value);
}

class Transcription {
 public:
  Transcription(const RequestContext& context, bool translates)
      : context_(context),
        format_(field("response_format", "json")),
        streams_(ascii_lower(field("stream", "false")) == "true"),
        options_({{"translate", translates}}) {
    if (!context.request.upload) refuse(kInvalid, "the form has no \"file\"");
    constexpr std::string_view kFormats[] = {"json", "verbose_json", "text", "srt", "vtt"};
    if (std::ranges::count(kFormats, format_) == 0) {
      refuse(kInvalid, "\"response_format\" must be json, verbose_json, text, srt or vtt");
    }
    for (const auto& [name, value] : context.request.fields) {
      if (name == "language") options_["language"] = value;
      if (name == "prompt") options_["vocabulary"] = value;
      if (name == "beam_size") options_["beam_size"] = number_or_text(value);
      if (name == "speaker_count") options_["speaker_count"] = number_or_text(value);
      if (name == "speakers") options_["speakers"] = ascii_lower(value) == "true";
      if (name.starts_with("timestamp_granularities") && value == "word") options_["word_timestamps"] = true;
    }
    if (options_.contains("word_timestamps") && format_ != "verbose_json") {
      refuse(kInvalid, "the times of words need the \"response_format\" verbose_json");
    }
    // A long segment is cut into cues at the times of its words.
    if (format_ == "srt" || format_ == "vtt") options_["word_timestamps"] = true;
  }

  void run() {
    const ModelInfo info = context_.service.registry.find(field("model", ""), "speech");
    const Admission admission = context_.admit(info);
    // The upload is an unnamed temporary file. Errors must not show this path to the client.
    const std::string path = fmt::format("/dev/fd/{}", context_.request.upload->descriptor());
    try {
      send(transcribe_file(admission.loaded->model, path));
    } catch (const Exception& failure) {
      const std::string message = without_path(failure.what(), path);
      if (message == failure.what()) throw;
      refuse(kInvalid, "{}", message);
    }
  }

 private:
  std::string field(std::string_view name, const char* fallback) const {
    return value_of(context_.request.fields, name).value_or(fallback);
  }

  Audio open_upload(const std::string& path) {
    Json source = {{"file", path}};
    const bool has_speakers = options_.value("speakers", options_.contains("speaker_count"));
    const std::string track = field("track", has_speakers ? "all" : "");
    if (!track.empty()) source["track"] = number_or_text(track);
    const RuntimeListener listener([&](const Json& event) { keep_warning(event, path); });
    return {context_.service.runtime, dump_json(source)};
  }

  void keep_warning(const Json& event, const std::string& path) {
    if (event["type"] == "warning")
      warnings_.push_back(context_.service.paths.apply(without_path(event["message"], path)));
  }

  Json transcribe_file(const Model& model, const std::string& path) {
    const Audio audio = open_upload(path);
    const Reply::Canceller canceller(context_.reply, [&] { audio.cancel(); });
    bool is_too_long = false;
    const RuntimeListener listener([&](const Json& event) {
      keep_warning(event, path);
      // Other stages, such as converting the speaker model, do not count in seconds.
      if (event["type"] != "progress" || event["stage"] != "transcribing") return;
      is_too_long |= std::max(event.value("done", 0.0), event.value("total", 0.0)) > kMaxAudioHours * 3600;
      if (is_too_long) audio.cancel();
      report_progress(event);
    });
    Json result = Json::parse(
        model.transcribe(audio, dump_json(options_), [&](std::string_view segment) { add(Json::parse(segment)); }));
    if (is_too_long) refuse(kTooLarge, "a recording may last {} hours", kMaxAudioHours);
    if (result["finish_reason"] == "cancelled") {
      refuse_as_cancelled(context_, streams_, transcript_metadata(result, segments_));
    }
    return result;
  }

  // OpenAI's clients know no such event, so it comes only on request.
  void report_progress(const Json& event) {
    if (!streams_ || event["done"] == seconds_reported_ || ascii_lower(field("progress", "")) != "true") return;
    seconds_reported_ = event["done"];
    context_.reply.send_event(
        dump_json({{"type", "nopal.progress"}, {"done", event["done"]}, {"total", event["total"]}}));
  }

  void add(Json segment) {
    if (streams_) {
      std::string text = segment["text"];
      if (segments_.empty() && text.starts_with(' ')) text.erase(0, 1);
      context_.reply.send_event(dump_json({{"type", "transcript.text.delta"}, {"delta", text}, {"nopal", segment}}));
    }
    segments_.push_back(std::move(segment));
  }

  std::string subtitles(double seconds) const {
    const Json request = {{"format", format_}, {"segments", segments_}, {"until", seconds}};
    return Json::parse(context_.service.runtime.format_transcript(dump_json(request)))["text"];
  }

  void send(const Json& result) {
    Reply& reply = context_.reply;
    Json metadata = transcript_metadata(result, segments_);
    metadata["warnings"] = warnings_;
    mark_origin(context_, metadata);
    // Text and subtitles have no other place to say that they are incomplete.
    reply.add_header("X-Nopal-Gaps", std::to_string(result["gaps"].size()));
    const double seconds = result["duration"];
    context_.service.metrics.count(kAudioSeconds, "", seconds);
    if (streams_) {
      reply.send_event(dump_json({{"type", "transcript.text.done"}, {"text", result["text"]}, {"nopal", metadata}}));
      return reply.send_event("[DONE]");
    }
    if (format_ == "text") return reply.send(200, "text/plain; charset=utf-8", result.value("text", "") + "\n");
    if (format_ == "srt") return reply.send(200, "text/plain; charset=utf-8", subtitles(seconds));
    if (format_ == "vtt") return reply.send(200, "text/vtt; charset=utf-8", subtitles(seconds));
    Json response = format_ == "json" ? Json{{"text", result["text"]}} : verbose_transcript(result, segments_);
    response["usage"] = {{"type", "duration"}, {"seconds", std::lround(std::ceil(seconds))}};
    response["nopal"] = std::move(metadata);
    send_json(reply, response);
  }

  const RequestContext& context_;
  const std::string format_;
  const bool streams_;
  Json options_;
  Json segments_ = Json::array();
  double seconds_reported_ = -1;
  Json warnings_ = Json::array();
};

}  // namespace

void transcribe(const RequestContext& context) { Transcription(context, false).run(); }

void translate(const RequestContext& context) { Transcription(context, true).run(); }

void format_transcript(const RequestContext& context) {
  const Json request = picked(*JsonBody(context.request), {"format", "segments", "notes", "until"});
  context.reply.send(200, "application/json", context.service.runtime.format_transcript(dump_json(request)));
}

}  // namespace nopal::server
