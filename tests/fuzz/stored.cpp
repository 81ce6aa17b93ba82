// The input names a kind of file that Nopal keeps or is configured by. For a configuration or a checkpoint, its text
// follows. For the others, a sample of tests/formats and edits to it follow, and its checksums are then made right.
#include <nopal/router.h>

#include <cstring>
#include <map>

#include "engine/settings.h"
#include "host/plugins/artifact.h"
#include "models/speech/pipeline/checkpoint.h"
#include "models/speech/pipeline/chunk.h"
#include "support/checksum.h"
#include "tests/fuzz/library.h"

namespace nopal::fuzz {
namespace {

template <class Word>
Word word_at(std::string_view bytes, std::size_t offset) {
  Word word = 0;
  if (offset <= bytes.size()) bytes.copy(reinterpret_cast<char*>(&word), sizeof word, offset);
  return word;
}

void put_checksum(std::string& bytes, std::size_t offset, std::uint64_t sum) {
  if (offset + sizeof sum <= bytes.size()) std::memcpy(&bytes[offset], &sum, sizeof sum);
}

// `edits` may give a part a new "size", and change its "words".
std::string edited(std::string part, const Json& edits) {
  constexpr std::int64_t kMaxSize = 1 << 16;
  if (!edits.is_object()) return part;
  part.resize(JsonFields(edits, "the edits").integer("size", 0, kMaxSize, std::ssize(part)));
  overwrite_words(std::as_writable_bytes(std::span(part)), edits.value("words", Json()));
  return part;
}

std::string sample(const std::string& name) { return read_file(Path(FORMATS_FOLDER) / name); }

void answer(nopal_session* session) {
  result_of(nopal_complete, session, R"({"prompt": "The", "max_tokens": 3})", nullptr, nullptr);
}

void restore_session(const std::string& name, const Json& edits) {
  static const auto runtime = make_runtime(Json::object());
  static std::map<std::string, std::shared_ptr<nopal_model>> models;
  const std::string saved = sample("v1/" + name + ".session"), file = FORMATS_FOLDER "/v1/" + name + ".cact";
  if (!models[name]) models[name] = owned(nopal_model_free, nopal_model_open, runtime.get(), file.c_str(), nullptr);

  // docs/format.md gives these offsets.
  constexpr std::size_t kHeader = 64, kPosition = 32, kTokensSum = 40, kStateSum = 48, kHeaderSum = 56;
  const std::size_t state_start = kHeader + std::size_t{4} * word_at<std::uint32_t>(saved, kPosition);
  std::string header = edited(saved.substr(0, kHeader), edits.value("header", Json()));
  std::string tokens = edited(saved.substr(kHeader, state_start - kHeader), edits.value("tokens", Json()));
  std::string state = saved.substr(state_start);
  tokens.resize(std::size_t{4} * (word_at<std::uint32_t>(header, kPosition) % 2048));
  put_checksum(header, kTokensSum, checksum(tokens));
  // A state that has only pages has one plain checksum.
  if (name.starts_with("llama")) {
    state = edited(state, edits.value("state", Json()));
    put_checksum(header, kStateSum, checksum(state));
  }
  put_checksum(header, kHeaderSum, checksum(header.substr(0, kHeaderSum)));

  const std::string path = empty_folder() / "session";
  write_file(path, header + tokens + state);
  const auto session = owned(nopal_session_free, nopal_session_create, models[name].get(), nullptr);
  check(nopal_session_restore(session.get(), path.c_str()));
  check(nopal_session_save(session.get(), path.c_str()));
  answer(session.get());
}

void use_calibration(const std::string& name, const Json& edits) {
  std::string bytes = edited(sample(name), edits);
  if (bytes.size() >= 8) put_checksum(bytes, bytes.size() - 8, checksum(bytes.substr(0, bytes.size() - 8)));
  const Path& home = empty_folder();
  make_folders(home / "router");
  write_file((home / "router" / Path(name).filename()).replace_extension("calibration"), bytes);
  const auto runtime = make_runtime({{"home", home.string()}, {"probe", false}});
  const auto model = owned(nopal_model_free, nopal_model_open, runtime.get(), FORMATS_FOLDER "/v1/llama.cact", nullptr);
  answer(owned(nopal_session_free, nopal_session_create, model.get(), nullptr).get());
  result_of(nopal_calibrate, model.get(), dump_json(edits.value("target", Json::object())).c_str());
}

void read_compiled(const std::string& name, const Json& edits) {
  constexpr std::size_t kLine = 64;
  std::string bytes = edited(sample(name), edits);
  std::vector<host::Key> keys;
  for (std::size_t at = kLine; at + kLine <= bytes.size();) {
    const std::string entry = bytes.substr(at + kLine, word_at<std::uint64_t>(bytes, at + 8));
    keys.push_back(word_at<host::Key>(bytes, at));
    put_checksum(bytes, at + 16, checksum(std::as_bytes(std::span(entry)), keys.back()));
    at += kLine + (entry.size() + kLine - 1) / kLine * kLine;
  }
  const Path path = empty_folder() / "compiled";
  write_file(path, bytes);
  const host::Artifact artifact(path);
  for (const host::Key key : keys) require(artifact.find(key).has_value(), "every entry is found");
}

void read_checkpoint(std::string_view saved) {
  std::vector<speech::Frame> frames(100);
  for (std::size_t i = 0; i < frames.size(); ++i) {
    frames[i].index = i + i / 50 * 9;
    frames[i].voice = i % 20 < 15 ? 1 : 0;
  }
  const speech::Chunk chunk(frames);
  const std::array samples{chunk.samples()};
  const Path path = empty_folder() / "checkpoint";
  speech::Checkpoint(path, 0, {}).save(samples, {{}});
  const std::string text = read_file(path);
  write_file(path, fmt::format("{} {}\n", text.substr(0, text.rfind(' ')), saved));
  auto found = speech::Checkpoint(path, 0, {}).find(samples);
  if (!found) fail(ErrorKind::kBadFile, "the line is not used");
  for (speech::Segment& segment : found->at(0)) {
    if (chunk.confirms(segment)) chunk.restore_times(segment);
  }
}

}  // namespace

void stored(std::string_view input) {
  const std::string_view kind = take_part(input);
  if (kind == "checkpoint") return read_checkpoint(input);
  if (kind == "configuration") {
    const Path path = empty_folder() / "nopal.toml";
    write_file(path, input);
    engine::read_settings(path);
    return;
  }
  const Json edits = parse_json(input, "the edits");
  if (!edits.is_object()) return;
  for (const char* name : {"llama", "llama-half", "gemma3", "lfm2"}) {
    if (kind == name) restore_session(name, edits);
  }
  if (kind == "calibration 1") use_calibration("v1/home/router/a78fefec94ad1db5.calibration", edits);
  if (kind == "calibration 2") use_calibration("v2/router/a78fefec94ad1db5.built-in", edits);
  if (kind == "compiled") read_compiled("compiled-v1/llama.compiled", edits);
}

}  // namespace nopal::fuzz
