#include "engine/chat/recordings.h"

#include <algorithm>

#include "media/audio/reader.h"
#include "models/speech/gemma4/encoder.h"
#include "support/base64.h"
#include "support/checksum.h"
#include "support/plain_wav.h"

namespace nopal::engine {
namespace {

using speech::gemma4::Encoder;

constexpr std::string_view kAudioToken = "<|audio|>", kAudioStart = "<|audio>", kAudioEnd = "<audio|>";

constexpr std::size_t kMaxRecordingSamples = speech::gemma4::kMaxSeconds * audio::kSampleRate;

// It stops soon after the most that the model hears.
std::vector<float> decode_audio_file(std::string_view bytes, const std::string& name, Reporter& reporter) {
  if (std::optional<std::vector<float>> plain = from_plain_wav(bytes)) return std::move(*plain);
  std::vector<float> samples;
  const std::unique_ptr<audio::Reader> reader = audio::open_bytes(bytes, name, reporter);
  while (samples.size() <= kMaxRecordingSamples && reader->read(samples, reporter)) continue;
  return samples;
}

// The format that it claims is not trusted, or needed.
std::vector<float> decode_recording(const Json& part, const std::string& name, Reporter& reporter) {
  constexpr ErrorKind kKind = ErrorKind::kInvalidArgument;
  const JsonFields fields(JsonFields(part, name, kKind).at("input_audio"), "the input_audio of " + name, kKind);
  const std::optional<DataUrl> data = read_base64_data(fields.string("data"));
  if (!data) fields.reject("data", "base64");
  std::vector<float> samples = decode_audio_file(data->bytes, name, reporter);
  if (samples.size() > kMaxRecordingSamples) {
    fail(ErrorKind::kTooLong, "{} is longer than the {} seconds that the model hears; split it, or transcribe it first",
         name, speech::gemma4::kMaxSeconds);
  }
  if (Encoder::tokens_of(samples.size()) == 0) fail(kKind, "{} holds no sound", name);
  return samples;
}

}  // namespace

bool hears_attachments(chat::Messages messages, const Model& model) {
  const auto is_other = [](const chat::Part& part) {
    const auto* attachment = std::get_if<chat::Attachment>(&part);
    return attachment != nullptr && !attachment->is_recording();
  };
  return model.has(speech::gemma4::kComponent) && std::ranges::none_of(messages, [&](const chat::Message& message) {
           return std::ranges::any_of(message.content, is_other);
         });
}

PromptRecordings::PromptRecordings(Model& model, chat::Messages messages, Reporter& reporter) : model_(model) {
  for (const std::shared_ptr<const Json>& part : chat::recordings_in(messages))
    samples_.emplace(part.get(), decode_recording(*part, fmt::format("recording {}", samples_.size() + 1), reporter));
}

void PromptRecordings::make_room(chat::Prompt& prompt) const {
  const text::Token placeholder = token(kAudioToken);
  if (const std::size_t shown = std::ranges::count(prompt.tokens, placeholder); shown != prompt.recordings.size()) {
    fail(ErrorKind::kInvalidArgument,
         "the model's chat template shows {} recordings, but the chat has {}; put recordings in the user's messages",
         shown, prompt.recordings.size());
  }
  std::vector<text::Token> tokens;
  auto next = prompt.recordings.begin();
  for (const text::Token each : prompt.tokens) {
    tokens.push_back(each == placeholder ? token(kAudioStart) : each);
    if (each != placeholder) continue;
    tokens.insert(tokens.end(), Encoder::tokens_of(samples_.at((next++)->get()).size()), placeholder);
    tokens.push_back(token(kAudioEnd));
  }
  prompt.tokens = std::move(tokens);
}

void PromptRecordings::add_insertions(const chat::Prompt& prompt, std::vector<language::Insertion>& insertions,
                                      Reporter& reporter) {
  std::size_t end = 0;
  for (const std::shared_ptr<const Json>& part : prompt.recordings) {
    const std::span<const float> samples = samples_.at(part.get());
    const std::size_t position =
        std::ranges::find(std::span(prompt.tokens).subspan(end), token(kAudioToken)) - std::span(prompt.tokens).begin();
    const auto compute = [this, samples, &reporter] {
      rows_ = model_.placed<Encoder>().encode(samples, reporter);
      return std::span<const float>(rows_);
    };
    insertions.push_back({position, Encoder::tokens_of(samples.size()), checksum(std::as_bytes(samples)), compute});
    end = position + insertions.back().rows;
  }
  std::ranges::sort(insertions, {}, &language::Insertion::position);
}

text::Token PromptRecordings::token(std::string_view text) const {
  if (const std::optional<text::Token> found = model_.file().tokenizer().find(text)) return *found;
  fail(ErrorKind::kBadFile, "the language model of {} lacks the token {}", model_.reader().name(), text);
}

}  // namespace nopal::engine
