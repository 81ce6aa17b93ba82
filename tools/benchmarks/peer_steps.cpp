// Usage: peer_steps MODEL TOKENS STEPS RUNS. Runs steps of llama.cpp on one thread, from an empty cache, as
// llama-bench does. That program takes many minutes longer to cross-compile.
#include <llama.h>

#include <string>
#include <vector>

int main(int /*count*/, char** arguments) {
  llama_backend_init();
  llama_model* model = llama_model_load_from_file(arguments[1], llama_model_default_params());
  llama_context_params settings = llama_context_default_params();
  settings.n_threads = settings.n_threads_batch = 1;
  llama_context* context = model != nullptr ? llama_init_from_model(model, settings) : nullptr;
  if (context == nullptr) return 1;

  std::vector<llama_token> tokens(std::stoi(arguments[2]), 1000);
  for (int run = 0; run < std::stoi(arguments[4]); ++run) {
    llama_memory_clear(llama_get_memory(context), false);
    for (int step = 0; step < std::stoi(arguments[3]); ++step) {
      if (llama_decode(context, llama_batch_get_one(tokens.data(), static_cast<int>(tokens.size()))) != 0) return 1;
    }
  }
  return 0;
}
