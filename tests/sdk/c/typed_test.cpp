// The structs of nopal.hpp, against nlohmann's JSON and the library's own answers.
#include <nopal/nopal.hpp>

#include "support/base64.h"
#include "support/json.h"
#include "tests/support/helpers.h"

namespace nopal {
namespace {

const std::string kStored = SOURCE_FOLDER "/tests/formats/v1/";

class Typed : public ::testing::Test {
 protected:
  testing::TempFolder folder;
  Runtime runtime{dump_json({{"home", (folder / "home").string()}, {"threads", 1}})};
};

TEST_F(Typed, TextAndBytesSurvive) {
  const std::string text = std::string("\0\1\x1f\x7f", 4) + "\b\f\n\r\t\"\\/ é🌵 {[,:]}";
  EXPECT_EQ(Json::parse(nopal::to_json(text)), text);
  const auto word = from_json<Word>(dump_json({{"later", {1, 2}}, {"text", text}, {"end", 1.25e-7}}));
  EXPECT_EQ(word.text, text);
  EXPECT_EQ(word.end, 1.25e-7);
  for (std::size_t size = 0; size <= text.size(); ++size)
    EXPECT_EQ(Json::parse(nopal::to_json(Bytes{text.data(), size})), to_base64(text.substr(0, size)));
}

TEST_F(Typed, AnAnswerAboutPixelsIsThatOfItsJson) {
  const Model model(runtime, kStored + "smolvlm.cact");
  const std::string pixels = "abcdefghijklmnopqr";
  ImagePart image;
  image.pixels = Bytes{pixels.data(), pixels.size()};
  image.format = "rgb";
  image.width = 3;
  image.height = 2;
  CompletionRequest request;
  request.messages = {{"user", "What?", {image}}};
  request.max_tokens = 5;
  request.temperature = 0.7;
  request.seed = 7;
  request.logprobs = 2;
  std::string streamed;
  const Completion typed = Session(model).complete(request, [&](std::string_view text) { streamed += text; });

  const Json plain = Json::parse(Session(model).complete(R"({"max_tokens": 5, "temperature": 0.7, "seed": 7,
    "logprobs": 2, "messages": [{"role": "user", "content": [
    {"type": "image", "pixels": "YWJjZGVmZ2hpamtsbW5vcHFy", "format": "rgb", "width": 3, "height": 2},
    {"type": "text", "text": "What?"}]}]})"));
  const Json written = Json::parse(nopal::to_json(typed));
  for (const char* key : {"response", "finish_reason", "prefill_tokens", "seed", "backends", "reasoning", "logprobs"})
    EXPECT_EQ(written.at(key), plain.at(key)) << key;
  EXPECT_EQ(streamed, typed.response);
}

TEST_F(Typed, SpeechComesAsPcm) {
  const Model model(runtime, kStored + "whisper.cact");
  const std::vector<std::int16_t> second(2 * 44100);
  const Bytes pcm{second.data(), second.size() * sizeof second[0]};
  const PcmFormat format{"int16", 44100, 2};
  EXPECT_EQ(model.transcribe(Audio(runtime, pcm, format), TranscriptionRequest()).duration, 1);
  const Stream stream(model);
  EXPECT_NEAR(stream.feed(pcm, format).audio_time, 1, 0.01);
  EXPECT_EQ(from_json<Caption>(stream.flush()).audio_time, 1);
}

}  // namespace
}  // namespace nopal
