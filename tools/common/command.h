// A command is data: its flags, and a function. Only tools/cli/parser.cpp sees CLI11, which is slow to compile.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace nopal::cli {

class Invocation;

// Ends the program with status 2.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Ends the program with status 1 or 2, and no more words.
struct AlreadyReported {
  bool is_wrong_usage;
};

struct Flag {
  // A kSwitchOrInteger takes the next word only if that is all digits, and is otherwise true.
  enum Type { kSwitch, kText, kTexts, kInteger, kNumber, kSwitchOrInteger };

  // "-p,--prompt", "--max-tokens" or, for a positional one, "MODEL". Their keys are prompt, max_tokens and model.
  std::string names;
  Type type;
  const char* value_name;  // such as "FILE", or all the choices, as in "cpu|npu"
  std::string help;
  double min = 0;
  double max = INT32_MAX;
  bool required = false;  // a positional flag is, unless it is in brackets
};

inline Flag required(Flag flag) {
  flag.required = true;
  return flag;
}

inline Flag model_flag() {
  return {"MODEL", Flag::kText, "",
          "A .cact or GGUF file, a model's folder, a hub id (owner/repo[:file]) or a name from the catalog or the "
          "configuration"};
}

struct Command {
  const char* name;
  const char* summary;
  std::vector<Flag> flags;
  void (*run)(Invocation&);
};

}  // namespace nopal::cli
