// nopal transcribe: recordings, or live captions.
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <set>

#include "support/file.h"
#include "tools/cli/speech/live.h"
#include "tools/common/signals.h"

namespace nopal::cli {
namespace {

bool is_live(const Invocation& invocation) { return invocation.has("stream") || invocation.has("mic"); }

std::vector<std::string> files_of(const Invocation& invocation) {
  return invocation.arguments.value("file", std::vector<std::string>());
}

Path output_path(const Invocation& invocation, const Path& file) {
  return invocation.text("output_dir") / file.filename().replace_extension(TranscriptWriter::format_of(invocation));
}

// An output appears only when it is whole, so the same command goes on where it was stopped. An older one is of another
// recording, and may have been edited since.
bool is_done(const Path& file, const Path& output) {
  if (!path_exists(output) || !path_exists(file)) return false;
  if (std::filesystem::last_write_time(output) >= std::filesystem::last_write_time(file)) return true;
  fail(ErrorKind::kInvalidArgument, "{} is older than {}; delete it, or use another folder", output.string(),
       file.string());
}

// It goes once the whole transcript is safe.
void remove_checkpoint(const Path& checkpoint) {
  std::error_code ignored;
  std::filesystem::remove(checkpoint, ignored);
}

void check_usage(const Invocation& invocation) {
  const auto require = [](bool condition, const std::string& message) {
    if (!condition) throw UsageError(message);
  };
  const std::vector<std::string> files = files_of(invocation);
  const bool reads_input = std::ranges::count(files, "-") > 0, has_folder = invocation.has("output_dir");
  const bool has_subtitles = TranscriptWriter::writes_subtitles(invocation);
  require(files.empty() == invocation.has("mic"), "give either files, - for standard input, or --mic");
  require(!reads_input || isatty(STDIN_FILENO) == 0, "- reads audio from a pipe, not a terminal");
  require(invocation.has("mic") || !invocation.has("device"), "--device needs --mic");
  require(is_live(invocation) || !(invocation.has("realtime") || invocation.has("step")),
          "--realtime and --step need --stream");
  require(!is_live(invocation) ||
              !(invocation.has("speakers") || invocation.has("beam_size") || invocation.has("checkpoint")),
          "live captions have no --speakers, --beam-size or --checkpoint");
  require(!invocation.has("checkpoint") || (files.size() <= 1 && !has_folder),
          "--checkpoint is for one recording; with --output-dir, each has its own");
  require(invocation.has("speakers") || !invocation.has("speaker_model"), "--speaker-model needs --speakers");
  require(!invocation.has("summarize") || !invocation.has("notes"), "--notes has a summary, so leave out --summarize");
  require((files.size() <= 1 && !has_folder) || !(is_live(invocation) || reads_input),
          "live captions and standard input take neither more files nor --output-dir");
  require(files.size() <= 1 || has_folder || !has_subtitles, "subtitles of several files need --output-dir");
  std::set<Path> outputs;
  for (const std::string& file : files) {
    const Path output = output_path(invocation, file);
    require(!has_folder || outputs.insert(output).second, "two of the files would be written to " + output.string());
  }
}

Audio open_audio(Invocation& invocation, const std::string& file) {
  Json source = invocation.has("mic") ? Json{{"microphone", invocation.arguments.value("device", "default")}}
                : file == "-"         ? Json{{"standard_input", true}}
                                      : Json{{"file", file}};
  if (invocation.has("speakers")) source["track"] = "all";
  if (invocation.has("track")) {
    const Json number = Json::parse(invocation.text("track"), nullptr, false);
    source["track"] = number.is_number() ? number : invocation.arguments["track"];
  }
  return {invocation.runtime(), dump_json(source)};
}

class Job {
 public:
  // The language model is tried at once, so that a wrong one does not wait for the end of a lecture.
  explicit Job(Invocation& invocation) : invocation_(invocation), console_(invocation.console) {
    if (!invocation.has("summarize") && !invocation.has("notes")) return;
    notes_.emplace(Model(invocation.runtime(), invocation.text(invocation.has("notes") ? "notes" : "summarize")));
    make_notes(Json::array());
    console_.end_progress();
  }

  // If it fails, what was transcribed is still written whole.
  void transcribe(const Audio& audio, const Path& checkpoint, const TranscriptWriter::Output& output) {
    TranscriptWriter writer(invocation_, output);
    Json ending = {{"success", true}, {"error", nullptr}};
    try {
      Json request =
          invocation_.pick({"language", "translate", "vocabulary", "beam_size", "word_timestamps", "speaker_model"});
      request["checkpoint"] = checkpoint.string();
      request["speakers"] = invocation_.has("speakers");
      if (const Json count = invocation_.arguments.value("speakers", Json()); count.is_number())
        request["speaker_count"] = count;
      // A long segment is cut into cues at the times of its words.
      if (TranscriptWriter::writes_subtitles(invocation_)) request["word_timestamps"] = true;
      const auto on_segment = [&](std::string_view segment) { writer.add(Json::parse(segment)); };
      ending.update(Json::parse(invocation_.model().transcribe(audio, dump_json(request), on_segment)));
      if (ending["finish_reason"] == "cancelled") stop_if_interrupted();
      if (notes_) ending.update(make_notes(writer.segments()));
    } catch (const std::exception& error) {
      if (writer.segments().empty()) throw;
      const std::string message = describe_failure(error);
      ending.update({{"success", false}, {"error", message}, {"text", writer.text()}});
      writer.finish(ending);
      console_.note("nopal: " + message);
      throw AlreadyReported{false};
    }
    writer.finish(ending);
  }

  // A file that fails does not stop the others.
  void transcribe_all(const std::vector<std::string>& files) {
    invocation_.model();
    if (invocation_.has("output_dir")) make_folders(invocation_.text("output_dir"));
    Json results = Json::array();
    std::size_t failures = 0;
    for (const std::string& file : files) {
      if (interrupted()) break;
      results.push_back(transcribe_one_of_several(file));
      failures += results.back()["success"] == true ? 0 : 1;
    }
    failures += files.size() - results.size();
    const std::string error = fmt::format("{} of {} files were not transcribed", failures, files.size());
    invocation_.failure["files"] = results;
    if (failures > 0) throw std::runtime_error(error);
    invocation_.show({{"success", true}, {"error", nullptr}, {"files", results}}, [](const Json&) { return ""; });
  }

  void caption_live(const std::function<Audio()>& open, bool is_file) {
    const bool is_json = invocation_.has("json");
    TranscriptWriter writer(invocation_, [&](std::string_view text) { console_.write(text); });
    const bool writes_segments =
        TranscriptWriter::writes_subtitles(invocation_) || (!is_json && invocation_.has("word_timestamps"));
    Json transcript = caption(invocation_, open, writes_segments ? &writer : nullptr);
    // Ctrl-C is how a live source ends, but it leaves a file unfinished.
    if (!is_file) clear_interruption();
    const Json notes = notes_ && !interrupted() ? make_notes(transcript["segments"]) : Json::object();
    transcript.update(notes);
    if (!is_json) writer.finish(transcript);
    if (is_json && !notes.empty()) console_.write(dump_json(notes) + "\n");
    stop_if_interrupted();
  }

 private:
  Json make_notes(const Json& segments) const {
    Json notes = Json::parse(
        notes_->make_notes(dump_json({{"segments", segments}, {"summary_only", !invocation_.has("notes")}})));
    if (notes["finish_reason"] == "cancelled") stop_if_interrupted();
    // Among a transcript's keys, these would seem to be the speech model's.
    notes.erase("finish_reason");
    notes.erase("decode_tps");
    return notes;
  }

  Json transcribe_one_of_several(const std::string& file) {
    Json result = {{"file", file}, {"success", true}, {"error", nullptr}};
    const bool has_folder = invocation_.has("output_dir"), is_printed = !has_folder && !invocation_.has("json");
    const Path path = output_path(invocation_, file);
    if (has_folder) result["output"] = path.string();
    const Path checkpoint = has_folder ? path.string() + ".nopal-checkpoint" : "";
    std::string text;
    try {
      if (has_folder && is_done(file, path)) {
        console_.note(fmt::format("{}: skipped, since {} exists", file, path.string()));
        return result;
      }
      is_printed ? console_.write(fmt::format("==> {} <==\n", file)) : console_.note(file);
      transcribe(open_audio(invocation_, file), checkpoint,
                 [&](std::string_view part) { is_printed ? console_.write_part(part) : void(text += part); });
      if (has_folder) write_file_atomically(path, text);
      remove_checkpoint(checkpoint);
    } catch (const AlreadyReported&) {
      result.update({{"success", false}, {"error", "it was not finished"}});
    } catch (const std::exception& error) {
      result.update({{"success", false}, {"error", describe_failure(error)}});
      console_.note("nopal: " + describe_failure(error));
    }
    if (!has_folder && !text.empty()) result.update(Json::parse(text));
    return result;
  }

  Invocation& invocation_;
  Console& console_;
  std::optional<Session> notes_;
};

void transcribe(Invocation& invocation) {
  check_usage(invocation);
  const std::vector<std::string> files = files_of(invocation);
  if (files.size() > 1 || invocation.has("output_dir")) return Job(invocation).transcribe_all(files);

  // A file is tried first, since a model may take minutes to get. A live source must not wait for the model.
  const std::string file = files.empty() ? "" : files[0];
  const bool is_file = !files.empty() && file != "-";
  std::optional<Audio> opened;
  if (is_file) opened = open_audio(invocation, file);
  const auto open = [&] {
    Audio audio = is_file ? *opened : open_audio(invocation, file);
    if (invocation.has("mic")) invocation.console.note("Listening. Ctrl-C ends it.");
    return audio;
  };
  Job job(invocation);
  if (is_live(invocation)) return job.caption_live(open, is_file);
  const Path checkpoint = invocation.text("checkpoint");
  job.transcribe(open(), checkpoint, [&](std::string_view part) { invocation.console.write_part(part); });
  remove_checkpoint(checkpoint);
}

}  // namespace

Command transcribe_command() {
  return {"transcribe",
          "Turn recordings into text, or caption live speech",
          {model_flag(),
           {"[FILE]", Flag::kTexts, "", "Audio or video; - is standard input, a file or 16 kHz mono s16le samples"},
           {"--language", Flag::kText, "L", "The spoken language, such as fr (default: detected)"},
           {"--translate", Flag::kSwitch, "", "Write English, whatever is spoken"},
           {"--vocabulary", Flag::kText, "TEXT", "Names and terms to expect"},
           {"--beam-size", Flag::kInteger, "N", "Search this many texts at once, which is slower (default: 1)", 1, 16},
           {"--format", Flag::kText, "txt|srt|vtt", "Plain text, the default, or subtitles"},
           {"--word-timestamps", Flag::kSwitch, "", "Give the time of each word"},
           {"--speakers", Flag::kSwitchOrInteger, "[N]", "Say who spoke, of N people (default: their number is found)",
            1, 64},
           {"--speaker-model", Flag::kText, "MODEL", "The model that tells voices apart (default: the installed one)"},
           {"--track", Flag::kText, "N", "The audio track to read, from 1, or all (default: those that take turns)"},
           {"--output-dir", Flag::kText, "DIR", "Write each file's transcript there, unless it is there already"},
           {"--checkpoint", Flag::kText, "FILE", "Keep the work there until it is done, to go on after a stop"},
           {"--summarize", Flag::kText, "LLM", "Add a summary, by this language model"},
           {"--notes", Flag::kText, "LLM", "Add a summary, decisions and action items, by this language model"},
           {"--stream", Flag::kSwitch, "", "Caption live: confirmed text never changes, and pending text may"},
           {"--mic", Flag::kSwitch, "", "Caption the microphone, until Ctrl-C"},
           {"--device", Flag::kText, "NAME", "The microphone, by its ALSA name (default: default)"},
           {"--realtime", Flag::kSwitch, "", "Feed a file to --stream at its own pace"},
           {"--step", Flag::kNumber, "SECONDS", "Speech between updates; more saves battery (default: 0.4)", 0, 15}},
          transcribe};
}

}  // namespace nopal::cli
