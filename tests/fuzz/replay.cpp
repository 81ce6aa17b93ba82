// fuzz_replay HARNESS FILE...
// Prints a line for each input: its error, if it has one.
#include <iostream>
#include <map>

#include "support/json.h"
#include "tests/fuzz/harness.h"

int main(int argc, char** argv) {
  using namespace nopal;
  const std::map<std::string_view, void (*)(std::string_view)> harnesses = {
      {"cact", fuzz::cact},     {"events", fuzz::events},      {"gguf", fuzz::gguf},
      {"jinja", fuzz::jinja},   {"media", fuzz::media},        {"reply", fuzz::reply},
      {"stored", fuzz::stored}, {"request", fuzz::request},    {"safetensors", fuzz::safetensors},
      {"schema", fuzz::schema}, {"tokenizer", fuzz::tokenizer}};
  for (int i = 2; i < argc; ++i) {
    std::cout << dump_json(fuzz::attempt([&] { harnesses.at(argv[1])(read_file(argv[i])); })) << '\n' << std::flush;
  }
}
