#include "tools/cli/parser.h"

#include <nopal/nopal.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <utility>

#include "tools/cli/examples.h"

namespace nopal::cli {
namespace {

using Declared = std::vector<std::pair<const Flag*, const CLI::Option*>>;

void declare(CLI::App& app, std::span<const Flag> flags, Declared& declared) {
  for (const Flag& flag : flags) {
    std::string names = flag.names;
    const bool is_optional = names[0] == '-' || names[0] == '[';
    if (names[0] == '[') names = names.substr(1, names.size() - 2);
    CLI::Option* option = flag.type == Flag::kSwitch ? app.add_flag(names, flag.help)->disable_flag_override()
                          : flag.type == Flag::kSwitchOrInteger
                              ? app.add_flag(names, flag.help)->option_text(flag.value_name)
                              : app.add_option(names, flag.help)->type_name(flag.value_name);
    option->required(flag.required || !is_optional);
    option->multi_option_policy(flag.type == Flag::kTexts ? CLI::MultiOptionPolicy::TakeAll
                                                          : CLI::MultiOptionPolicy::TakeLast);
    if (flag.type == Flag::kTexts && names[0] != '-') option->expected(1, -1)->allow_extra_args();
    declared.emplace_back(&flag, option);
  }
}

// CLI11 would take any word for an optional value, even a file's name. So a number is joined to its flag with "=".
// It wants the words last to first.
std::vector<std::string> words_to_parse(std::span<const char* const> arguments, const Declared& declared) {
  std::vector<std::string> words;
  for (const std::string_view word : arguments) {
    const auto takes_it = [&](const auto& entry) {
      return entry.first->type == Flag::kSwitchOrInteger && entry.first->names == words.back();
    };
    const bool is_number = !word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos;
    if (is_number && !words.empty() && std::ranges::any_of(declared, takes_it)) {
      words.back().append("=").append(word);
    } else {
      words.emplace_back(word);
    }
  }
  std::ranges::reverse(words);
  return words;
}

std::string list_examples(std::span<const std::string_view> examples, const std::string& start) {
  std::string text = "Examples:";
  for (const std::string_view example : examples) {
    if (example.starts_with(start)) text.append("\n  nopal ").append(example);
  }
  return text;
}

std::string explain(const CLI::App& app, const CLI::ParseError& error) {
  if (const auto chosen = app.get_subcommands(); !chosen.empty()) {
    return std::string(error.what()) + "; see `nopal " + chosen[0]->get_name() + " --help`";
  }
  const std::vector<std::string> unknown = app.remaining();
  if (unknown.empty()) return std::string(error.what()) + "; see `nopal --help`";
  return "\"" + unknown[0] + "\" is not a command; `nopal --help` lists them";
}

}  // namespace

CommandLine parse(int argc, const char* const* argv, std::span<const Flag> global_flags,
                  std::span<const Command> commands) {
  CLI::App app("Runs language and speech models on this device.", "nopal");
  app.set_version_flag("--version", std::string("nopal ") + nopal_version());
  app.require_subcommand(1);
  app.footer(list_examples(std::span(kExamples).first(kGeneralExamples), ""));
  Declared declared;
  declare(app, global_flags, declared);
  for (const Command& command : commands) {
    CLI::App* subcommand = app.add_subcommand(command.name, command.summary);
    subcommand->footer(list_examples(kExamples, command.name + std::string(" ")));
    declare(*subcommand, command.flags, declared);
    declare(*subcommand, global_flags, declared);
  }

  try {
    app.parse(words_to_parse(std::span(argv, argc).subspan(std::min(argc, 1)), declared));
  } catch (const CLI::CallForVersion& version) {
    return {.help = std::string(version.what()) + "\n"};
  } catch (const CLI::CallForHelp&) {
    return {.help = app.help()};
  } catch (const CLI::ParseError& error) {
    throw UsageError(explain(app, error));
  }

  CommandLine line{&*std::ranges::find(commands, app.get_subcommands()[0]->get_name(), &Command::name)};
  for (const auto& [flag, option] : declared) {
    if (option->count() > 0) line.flags.push_back({flag, option->results()});
  }
  return line;
}

}  // namespace nopal::cli
