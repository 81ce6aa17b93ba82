// The model writes its own calibration text, all the windows in one batch.
#include <algorithm>
#include <cmath>
#include <deque>

#include "models/convert/corpus.h"
#include "models/convert/prompts.h"
#include "models/convert/quantize.h"
#include "models/language/prompt.h"
#include "models/text/sampler.h"
#include "support/json.h"

namespace nopal::convert {
namespace {

// The text need only be of the kind that the source writes, and a quickly rounded copy writes it three times as fast.
constexpr unsigned kDraftBits = 6;
// Chats move on, to cover more kinds of request. Prose does not, since what a model does with names and topics that
// came up far back is what rounding harms most.
constexpr std::size_t kLongestAnswer = 160;

class Prompter {
 public:
  explicit Prompter(const language::ModelFile& source)
      : tokenizer_(source.tokenizer()), template_(source.chat_template()) {}

  Window next(bool chat) {
    if (chat && template_) {
      const Json message = {{"role", "user"}, {"content", questions()[asked_++ % questions().size()]}};
      return tokenizer_.encode(language::render_chat(template_, Json::array({message}), nullptr, nullptr));
    }
    Window tokens = tokenizer_.encode(openings()[opened_++ % openings().size()]);
    tokens.insert(tokens.begin(), tokenizer_.prefix().begin(), tokenizer_.prefix().end());
    return tokens;
  }

 private:
  const text::Tokenizer& tokenizer_;
  std::optional<ChatTemplate> template_;
  std::size_t asked_ = 0;
  std::size_t opened_ = 0;
};

struct Writer {
  host::SequenceState state;
  text::Sampler sampler;
  bool chat;
  Window prompt;  // what is still to be fed, last token first
  std::size_t answered = 0;
};

}  // namespace

Corpus generate_corpus(const host::Runtime& runtime, const language::ModelFile& source, Reporter& reporter) {
  constexpr std::uint32_t kCount = kCalibrationWindows + kCheckWindows;
  const std::uint32_t size = std::min(kWindowTokens, source.family().context), vocabulary = source.family().vocabulary;
  const RoundedModel draft = quantize_plainly(runtime, source, kDraftBits, reporter);
  const language::Network network = draft.network();
  const host::Program program(runtime, network.graph.ops(), {network.logits},
                              kit::make_limits(kCount, kCount, kCount, size));
  host::Executor executor(program);

  Prompter prompter(source);
  std::deque<Writer> writers;
  std::vector<host::Step> steps;
  for (std::uint32_t i = 0; i < kCount; ++i) {
    const text::SamplingOptions sampling{.temperature = 1, .top_p = 0.99F, .seed = i};
    writers.push_back({{network.graph, program.limits()}, {sampling, vocabulary}, i % 4 == 1});
    steps.push_back({&writers.back().state, 1, 1});
  }

  std::vector<Window> windows(kCount);
  std::vector<text::Token> tokens(kCount);
  Matrix logits(kCount, vocabulary);
  for (std::uint32_t position = 0; position < size; ++position) {
    for (std::size_t i = 0; i < kCount; ++i) {
      Writer& writer = writers[i];
      const std::vector<text::Token>& ends = source.end_tokens();
      const bool ended = writer.answered > 0 && std::find(ends.begin(), ends.end(), tokens[i]) != ends.end();
      if (position == 0 || (writer.chat && (ended || writer.answered == kLongestAnswer))) {
        writer.prompt = prompter.next(writer.chat);
        std::reverse(writer.prompt.begin(), writer.prompt.end());
        writer.answered = 0;
      }
    }
    parallel(runtime.team(), kCount, [&](std::size_t i) {
      Writer& writer = writers[i];
      if (writer.prompt.empty()) {
        for (const text::Token end : source.end_tokens()) {
          if (!writer.chat) logits[i][end] = -INFINITY;
        }
        tokens[i] = writer.sampler.pick({logits[i], vocabulary}, {});
        ++writer.answered;
      } else {
        tokens[i] = writer.prompt.back();
        writer.prompt.pop_back();
      }
      windows[i].push_back(tokens[i]);
    });
    const void* input = tokens.data();
    void* output = logits[0];
    executor.run(host::Phase::kDecode, steps, {&input, 1}, {&output, 1});
    reporter.progress("writing calibration text", position + 1, size);
  }
  return Corpus(std::move(windows));
}

}  // namespace nopal::convert
