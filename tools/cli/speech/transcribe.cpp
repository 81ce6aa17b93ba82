// nopal transcribe: a recording, or live captions.
#include <unistd.h>

#include <optional>

#include "tools/cli/signals.h"
#include "tools/cli/speech/formats.h"
#include "tools/cli/speech/live.h"
#include "tools/cli/speech/summary.h"

namespace nopal::cli {
namespace {

Format format_of(const Invocation& invocation) {
  const std::string name = invocation.arguments.value("format", "txt");
  return name == "srt" ? Format::kSrt : name == "vtt" ? Format::kVtt : Format::kText;
}

bool is_live(const Invocation& invocation) { return invocation.has("stream") || invocation.has("mic"); }

void check_usage(const Invocation& invocation) {
  const auto require = [](bool condition, const char* message) {
    if (!condition) throw UsageError(message);
  };
  const bool is_plain = format_of(invocation) == Format::kText && !invocation.has("word_timestamps");
  require(invocation.has("file") != invocation.has("mic"), "give either a file, - for standard input, or --mic");
  require(invocation.text("file") != "-" || isatty(STDIN_FILENO) == 0, "- reads audio from a pipe, not a terminal");
  require(invocation.has("mic") || !invocation.has("device"), "--device needs --mic");
  require(is_plain || !is_live(invocation), "live captions have neither subtitles nor --word-timestamps");
  require(is_live(invocation) || !(invocation.has("realtime") || invocation.has("step")),
          "--realtime and --step need --stream");
}

Owned<nopal_audio> open_audio(Invocation& invocation) {
  const Json source = invocation.has("mic") ? Json{{"microphone", invocation.arguments.value("device", "default")}}
                      : invocation.text("file") == "-" ? Json{{"standard_input", true}}
                                                       : invocation.pick({"file"});
  return own(nopal_audio_free, nopal_audio_open, invocation.runtime(), dump_json(source).c_str());
}

// Writes each segment as it comes. In JSON they are the first key, so that the others can follow, whatever happens.
class Transcript {
 public:
  explicit Transcript(Invocation& invocation) : invocation_(invocation), formatter_(format_of(invocation)) {}

  void make(nopal_audio* audio, Summarizer* summarizer) {
    try {
      transcribe(audio);
      if (summarizer != nullptr) ending_["summary"] = summarizer->summarize(ending_["text"]);
    } catch (const std::exception& error) {
      if (!invocation_.has("json") || text_.empty()) throw;
      invocation_.console.note(fmt::format("nopal: {}", error.what()));
      ending_.update({{"success", false}, {"error", error.what()}, {"text", one_line(text_)}});
      finish();
      throw AlreadyReported{false};
    }
    finish();
  }

 private:
  void transcribe(nopal_audio* audio) {
    const std::string request = dump_json(invocation_.pick({"language", "translate", "vocabulary", "word_timestamps"}));
    const auto on_segment = [](void* user, const char* segment) {
      auto& self = *static_cast<Transcript*>(user);
      return self.relay_.attempt([&] { self.write(segment); });
    };
    ending_.update(result_of([&](nopal_result** result) {
      return nopal_transcribe(invocation_.model(), audio, request.c_str(), on_segment, this, result);
    }));
    relay_.rethrow();
    if (ending_["finish_reason"] == "cancelled") stop_if_interrupted();
  }

  void write(const char* json) {
    const Json segment = parse_json(json, "a segment");
    const auto timed = [](const Json& text) { return Timed{text["start"], text["end"], text["text"]}; };
    std::vector<Timed> words;
    for (const Json& word : segment.value("words", Json::array())) words.push_back(timed(word));
    invocation_.console.write_part(invocation_.has("json") ? fmt::format("{}\n{}", text_.empty() ? kOpening : ",", json)
                                                           : formatter_.segment(timed(segment), words));
    text_ += segment["text"].get<std::string>();
  }

  void finish() {
    Console& console = invocation_.console;
    if (invocation_.has("json")) {
      return console.write(fmt::format("{}],{}\n", text_.empty() ? kOpening : "\n", dump_json(ending_).substr(1)));
    }
    const std::string summary = ending_.value("summary", "");
    console.write(formatter_.ending(summary));
    if (format_of(invocation_) == Format::kSrt && !summary.empty()) console.note("Summary:\n" + summary);
  }

  static constexpr const char* kOpening = R"({"segments":[)";

  Invocation& invocation_;
  Formatter formatter_;
  Relay relay_;
  std::string text_;
  Json ending_ = {{"success", true}, {"error", nullptr}};
};

void transcribe(Invocation& invocation) {
  check_usage(invocation);
  // A file is tried first, since a model may take minutes to get. A live source must not wait for the model.
  const bool is_file = invocation.has("file") && invocation.text("file") != "-";
  Owned<nopal_audio> audio(nullptr, nopal_audio_free);
  const auto opened_audio = [&] {
    if (!audio) audio = open_audio(invocation);
    if (invocation.has("mic")) invocation.console.note("Listening. Ctrl-C ends it.");
    return audio.get();
  };
  if (is_file) opened_audio();
  std::optional<Summarizer> summarizer;
  if (invocation.has("summarize")) summarizer.emplace(invocation);
  if (!is_live(invocation)) return Transcript(invocation).make(opened_audio(), summarizer ? &*summarizer : nullptr);

  const std::string text = caption(invocation, opened_audio);
  audio.reset();
  // Ctrl-C is how a live source ends, but it leaves a file unfinished.
  if (is_file) stop_if_interrupted();
  forgive_interruption();
  if (!summarizer) return;
  invocation.show({{"summary", summarizer->summarize(text)}},
                  [](const Json& result) { return Formatter(Format::kText).ending(result["summary"]); });
}

}  // namespace

Command transcribe_command() {
  return {"transcribe",
          "Turn a recording into text, or caption live speech",
          {kModelFlag,
           {"[FILE]", Flag::kText, "", "Audio or video; - is standard input, a file or 16 kHz mono s16le samples"},
           {"--language", Flag::kText, "L", "The spoken language, such as fr (default: detected)"},
           {"--translate", Flag::kSwitch, "", "Write English, whatever is spoken"},
           {"--vocabulary", Flag::kText, "TEXT", "Names and terms to expect"},
           {"--format", Flag::kText, "txt|srt|vtt", "Plain text, the default, or subtitles"},
           {"--word-timestamps", Flag::kSwitch, "", "Give the time of each word"},
           {"--summarize", Flag::kText, "LLM", "Add a summary, by this language model"},
           {"--stream", Flag::kSwitch, "", "Caption live: confirmed text never changes, and pending text may"},
           {"--mic", Flag::kSwitch, "", "Caption the microphone, until Ctrl-C"},
           {"--device", Flag::kText, "NAME", "The microphone, by its ALSA name (default: default)"},
           {"--realtime", Flag::kSwitch, "", "Feed a file to --stream at its own pace"},
           {"--step", Flag::kNumber, "SECONDS", "Speech between updates; more saves battery (default: 0.4)", 0, 15}},
          transcribe};
}

}  // namespace nopal::cli
