// Transcription, of recordings and live.
#include <algorithm>
#include <chrono>

#include "sdk/cactus/model.h"

namespace nopal::cactus {
namespace {

std::vector<float> to_samples(const std::uint8_t* pcm, std::size_t size) {
  if (size % 2 != 0) fail(ErrorKind::kInvalidArgument, "{} bytes of PCM are not whole 16-bit samples", size);
  if (size > 0) required(pcm, "the PCM");
  std::vector<float> samples(size / 2);
  for (std::size_t i = 0; i < samples.size(); ++i) {
    samples[i] = static_cast<std::int16_t>(pcm[2 * i] | pcm[2 * i + 1] << 8) / 32768.0F;
  }
  return samples;
}

// A prompt is text to expect, among Whisper's own tags, such as <|startoftranscript|><|fr|><|translate|>.
Json speech_request(const OpenModel& model, std::string prompt, const Options& options) {
  Json request = Json::object();
  // Parakeet would refuse what Cactus ignores.
  if (model.family() != "whisper") return request;
  for (std::size_t begin = prompt.find("<|"); begin != std::string::npos; begin = prompt.find("<|", begin)) {
    const std::size_t end = prompt.find("|>", begin + 2);
    if (end == std::string::npos) break;
    const std::string tag = prompt.substr(begin + 2, end - begin - 2);
    if (tag == "translate") request["translate"] = true;
    if (tag.size() == 2 || tag.size() == 3) request["language"] = tag;
    prompt.erase(begin, end + 2 - begin);
  }
  if (options->find("language") != nullptr) request["language"] = options->string("language");
  for (const std::string& term : options->strings("custom_vocabulary")) prompt += (prompt.empty() ? "" : ", ") + term;
  request["vocabulary"] = prompt;
  return request;
}

Audio open_audio(const Runtime& runtime, const char* file, const std::uint8_t* pcm, std::size_t pcm_size) {
  if (is_given(file) == (pcm_size > 0)) fail(ErrorKind::kInvalidArgument, "give either an audio file or PCM");
  if (is_given(file)) return {runtime, dump_json({{"file", file}})};
  const std::vector<float> samples = to_samples(pcm, pcm_size);
  return {runtime, samples.data(), samples.size()};
}

Json transcribe(const Model& model, const Audio& audio, const Json& request, cactus_token_callback on_text,
                void* user) {
  Json segments = Json::array();
  double confidence = 0;
  bool handed_off = false;
  Json result = Json::parse(model.transcribe(audio, dump_json(request), [&](std::string_view json) {
    const Json segment = Json::parse(json);
    const std::string text = segment.value("text", "");
    const char* trimmed = text.c_str() + std::min(text.find_first_not_of(' '), text.size());
    if (on_text != nullptr) on_text(segments.empty() ? trimmed : text.c_str(), 0, user);
    segments.push_back({{"start", segment["start"]}, {"end", segment["end"]}, {"text", trimmed}});
    confidence += (segment.value("confidence", 0.0) - confidence) / static_cast<double>(segments.size());
    handed_off = handed_off || segment.value("cloud_handoff", false);
  }));
  result.update(Json{
      {"response", result["text"]}, {"segments", segments}, {"confidence", confidence}, {"cloud_handoff", handed_off}});
  return response_from(result);
}

class Captions {
 public:
  Captions(std::shared_ptr<OpenModel> model, const Options& options)
      : model_(std::move(model)), stream_(model_->model(), dump_json(speech_request(*model_, "", options))) {}

  // Text that did not fit the buffer comes again with the next.
  template <class Step>
  int update(char* buffer, std::size_t size, const Step& step) {
    const std::lock_guard lock(mutex_);
    const int length = respond(buffer, size, [&] {
      const auto start = std::chrono::steady_clock::now();
      const Json result = Json::parse(step(stream_));
      const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
      Json response = response_from({{"total_time_ms", time.count()}});
      response["confirmed"] = undelivered_ += result.value("confirmed", "");
      response["pending"] = result["pending"];
      return response;
    });
    if (length >= 0) undelivered_.clear();
    return length;
  }

 private:
  std::shared_ptr<OpenModel> model_;  // keeps the log connected
  Stream stream_;
  std::mutex mutex_;
  std::string undelivered_;
};

}  // namespace
}  // namespace nopal::cactus

using namespace nopal;
using namespace nopal::cactus;

int cactus_transcribe(cactus_model_t model, const char* file, const char* prompt, char* buffer, size_t size,
                      const char* options, cactus_token_callback on_text, void* user, const uint8_t* pcm,
                      size_t pcm_size) {
  return respond(buffer, size, [&] {
    const auto self = share<OpenModel>(model);
    const Options fields(options);
    Json request = speech_request(*self, is_given(prompt) ? prompt : "", fields);
    if (!fields->boolean("auto_handoff", true)) request["router"]["mode"] = "local";
    const auto audio = self->watch(open_audio(self->runtime(), file, pcm, pcm_size));
    return transcribe(self->model(), *audio, request, on_text, user);
  });
}

cactus_stream_transcribe_t cactus_stream_transcribe_start(cactus_model_t model, const char* options) {
  return guard<void*>(nullptr, [&] { return make_handle<Captions>(share<OpenModel>(model), Options(options)); });
}

int cactus_stream_transcribe_process(cactus_stream_transcribe_t stream, const uint8_t* pcm, size_t pcm_size,
                                     char* buffer, size_t size) {
  return guard(kFailed, [&] {
    return share<Captions>(stream)->update(buffer, size, [&](const Stream& live) {
      const std::vector<float> samples = to_samples(pcm, pcm_size);
      return live.feed(samples.data(), samples.size());
    });
  });
}

int cactus_stream_transcribe_stop(cactus_stream_transcribe_t stream, char* buffer, size_t size) {
  return guard(kFailed, [&] {
    const auto self = share<Captions>(stream);
    free_handle<Captions>(stream);
    return buffer == nullptr ? 0 : self->update(buffer, size, [](const Stream& live) { return live.flush(); });
  });
}
