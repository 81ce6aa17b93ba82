#include "models/speech/pipeline/checkpoint.h"

#include <sstream>

#include "support/checksum.h"
#include "support/json.h"

namespace nopal::speech {
namespace {

// Each further line is a key, a space and JSON. A change to that JSON or its meaning needs a new kKeyVersion.
constexpr std::string_view kFirstLine = "Nopal's checkpoint of a transcription\n";
constexpr int kKeyVersion = 1;
constexpr double kMaxSavedSeconds = 60;

File open_checkpoint(const Path& path) {
  if (!path_exists(path)) {
    AtomicFile fresh(path, AtomicFile::Access::kPrivate);
    fresh.file().write_at(0, std::as_bytes(std::span(kFirstLine)));
    fresh.commit();
  }
  File file = File::open_or_create(path);
  std::string start(std::min<std::uint64_t>(file.size(), kFirstLine.size()), '\0');
  file.read_at(0, std::as_writable_bytes(std::span(start)));
  if (start != kFirstLine) fail(ErrorKind::kBadFile, "{} is not a transcription's checkpoint", path.string());
  if (!file.try_lock()) fail(ErrorKind::kBusy, "{} is in use by another transcription", path.string());
  return file;
}

Json word_to_json(const Word& word) { return Json::array({word.text, word.start, word.end, word.confidence}); }

Word word_from_json(const Json& saved) {
  const auto number = [&](std::size_t index) { return std::clamp<double>(saved.at(index), 0, kMaxSavedSeconds); };
  return {saved.at(0), number(1), std::max(number(1), number(2)), number(3)};
}

}  // namespace

Checkpoint::Checkpoint(const Path& path, std::uint64_t model_checksum, const Options& options)
    : file_(open_checkpoint(path)),
      seed_(checksum(dump_json(
          {kKeyVersion, model_checksum, options.language, options.translate, options.vocabulary, options.beam_size}))) {
  std::string text = read_file(path);
  // A kill may have cut the last line.
  text.resize(text.rfind('\n') + 1);
  file_.resize(text.size());
  std::istringstream lines(text.substr(kFirstLine.size()));
  for (std::string key; lines >> key;) std::getline(lines, saved_[key]);
}

std::optional<Checkpoint::Transcripts> Checkpoint::find(std::span<const Samples> chunks) const {
  const auto found = saved_.find(key_of(chunks));
  if (found == saved_.end()) return {};
  Transcripts transcripts(chunks.size());
  try {
    const Json saved = parse_json(found->second, "the checkpoint");
    for (std::size_t i = 0; i < chunks.size(); ++i) {
      for (const Json& each : saved.at(i)) {
        Segment& segment = transcripts[i].emplace_back(Segment{word_from_json(each.at(0)), {}, each.at(1)});
        for (const Json& word : each.at(2)) segment.words.push_back(word_from_json(word));
      }
    }
  } catch (const std::exception&) {
    return {};  // a damaged line costs only the time to transcribe its chunks again
  }
  return transcripts;
}

void Checkpoint::save(std::span<const Samples> chunks, const Transcripts& transcripts) {
  Json saved = Json::array();
  for (const std::vector<Segment>& segments : transcripts) {
    Json& list = saved.emplace_back(Json::array());
    for (const Segment& segment : segments) {
      Json words = Json::array();
      for (const Word& word : segment.words) words.push_back(word_to_json(word));
      list.push_back(Json::array({word_to_json(segment), segment.language, std::move(words)}));
    }
  }
  const std::string line = fmt::format("{} {}\n", key_of(chunks), dump_json(saved));
  file_.write_at(file_.size(), std::as_bytes(std::span(line)));
}

std::string Checkpoint::key_of(std::span<const Samples> chunks) const {
  std::uint64_t key = seed_;
  for (const Samples chunk : chunks) key = checksum(std::as_bytes(chunk), key);
  return fmt::format("{:016x}", key);
}

}  // namespace nopal::speech
