// Asks a model a question, with structs in place of JSON.
#include <iostream>
#include <nopal/nopal.hpp>

int main(int argc, char** argv) try {
  const nopal::Model model(nopal::Runtime(), argc > 1 ? argv[1] : "smollm2-360m");
  nopal::CompletionRequest request;
  request.messages = {{"user", "What is the capital of France?"}};
  request.max_tokens = 16;
  const nopal::Completion answer = nopal::Session(model).complete(request);
  std::cout << answer.response << "\n(" << answer.decode_tokens << " tokens)\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
