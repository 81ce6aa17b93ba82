// Usage: family_driver MODEL PLUGIN_FOLDER PREFILL_BACKEND DECODE_BACKEND [CONTEXT]. Each line of input is a request:
//   turn N IDS...    reads N tokens as a prompt, reusing what it can, and decodes the rest one by one
//   gradient IDS...  of the sum of each position's logit for its own token, by the embedded tokens
//   assist FILE N IDS...  reads N tokens and goes back by two; then the assistant's logits after each of the rest
// For each it prints a line of numbers. A turn's are how many tokens it reused, then the logits from the N-th token on.
#include <fmt/format.h>

#include <iostream>
#include <iterator>
#include <sstream>

#include "convert/calibrate/backward.h"
#include "convert/calibrate/segments.h"
#include "models/language/generation/assistant.h"

namespace nopal::language {
namespace {

void print(std::span<const float> values) { fmt::print(" {}", fmt::join(values, " ")); }

void take_turn(Sequence& sequence, Tokens prompt, Tokens answer) {
  Reporter silent;
  sequence.rewind_to_prefix_of(prompt.first(prompt.size() - 1));
  fmt::print("{}", sequence.size());
  sequence.prefill(prompt.subspan(sequence.size()), silent);
  print(sequence.logits(0));
  for (const Token& token : answer) {
    sequence.step(host::Phase::kDecode, {&token, 1}, 1);
    print(sequence.logits(0));
  }
}

void print_gradient(const host::Runtime& runtime, const ModelFile& file, const convert::Window& window) {
  const Network network(file.family(), file.lookup(), NPL_F16);
  const std::span ops = network.graph.ops();
  std::vector<kit::Tensor> taps;
  for (const kit::Op op : ops) taps.insert(taps.end(), op->outputs, op->outputs + op->output_count);
  const std::vector<convert::Matrix> tapped = convert::Segment(runtime, network.graph, 0, ops.size(), taps)
                                                  .run({&window, 1}, convert::inputs_for(network.graph, {&window, 1}));

  convert::Activations values, gradients;
  for (std::size_t i = 0; i < taps.size(); ++i) values[taps[i]] = tapped[i];
  convert::Matrix& of_logits = gradients[network.logits] = {window.size(), network.logits->width};
  for (std::size_t t = 0; t < window.size(); ++t) of_logits[t][window.tokens[t]] = 1;
  convert::run_backward(runtime.team(), ops, {&window, 1}, values, gradients);
  print(gradients.at(ops[0]->outputs[0]).values());
}

void assist(const host::Runtime& runtime, Sequence& sequence, const Path& path, std::istream& words) {
  const std::vector<Token> numbers(std::istream_iterator<Token>(words), {});
  const Tokens read = Tokens(numbers).subspan(1, numbers[0]), rest = Tokens(numbers).subspan(1 + numbers[0]);
  const auto reader = cact::open_verified(path, {});
  const Assistant assistant(runtime, *reader, sequence.model());
  AssistantSource source(assistant, sequence);
  Reporter silent;
  sequence.rewind(0);
  sequence.prefill(read.first(read.size() - 4), silent);
  sequence.step(host::Phase::kDecode, read.last(4), 4);
  sequence.rewind(read.size() - 2);
  source.start_request({}, read);
  source.begin(read.first(read.size() - 1), text::Sampler({}, sequence.model().vocabulary()));
  for (const Token token : rest) print(source.logits_after(token));
}

void run(const Path& path, const Path& plugins, const std::string& prefill, const std::string& decode,
         std::uint32_t context) {
  const host::LayerPattern layers("0-99", {});
  const host::Runtime runtime(
      {.threads = 1,
       .plugin_dirs = {plugins},
       .fallback = false,
       .pins = {{layers, prefill, host::Phase::kPrefill}, {layers, decode, host::Phase::kDecode}}},
      [](std::string_view) {});
  const ModelFile file(cact::open_verified(path, {}));
  const Model model(runtime, file, context > 0 ? context : file.family().default_context());
  Sequence sequence(model);
  for (std::string line, request; std::getline(std::cin, line); fmt::print("\n")) {
    std::istringstream words(line);
    words >> request;
    if (std::string assistant; request == "assist" && words >> assistant) {
      assist(runtime, sequence, assistant, words);
      continue;
    }
    const std::vector<Token> numbers(std::istream_iterator<Token>(words), {});
    if (request == "gradient") {
      print_gradient(runtime, file, {numbers});
    } else {
      take_turn(sequence, Tokens(numbers).subspan(1, numbers[0]), Tokens(numbers).subspan(1 + numbers[0]));
    }
  }
}

}  // namespace
}  // namespace nopal::language

int main(int argc, char** argv) {
  if (argc != 5 && argc != 6) return 2;
  nopal::language::run(argv[1], argv[2], argv[3], argv[4], argc == 6 ? std::stoi(argv[5]) : 0);
}
