#include "engine/routing/built_in.h"

#include <algorithm>
#include <chrono>
#include <sstream>

#include "engine/routing/batch_generation.h"
#include "engine/routing/confidence.h"
#include "router/confidence/grading.h"
#include "router/router.h"
#include "support/error.h"
#include "support/json.h"
#include "text/jinja/chat_template.h"

namespace nopal::engine {
namespace {

// By the system's clock, since GCC 12's ThreadSanitizer does not see a lock that is taken by the steady one.
auto end_of_short_wait() { return std::chrono::system_clock::now() + std::chrono::milliseconds(50); }

constexpr std::string_view kMix =
#include "mix.inc"
    ;

// The doubt of a long answer lies in its working, not in its first words.
constexpr std::size_t kBuiltInDoubtWindow = 256;
constexpr float kMixTemperature = 0.7F;
constexpr std::size_t kSamplesToAgree = 3;

struct Task {
  std::string kind, text, grading;
  std::vector<std::string> answers;
  std::size_t first_prompt;  // the samples that must agree with it follow
};

std::vector<chat::Message> messages_of(const Json& task, const std::string& system) {
  std::vector<chat::Message> messages;
  const std::string chosen = system.empty() ? task["system"].get<std::string>() : system;
  if (!chosen.empty()) messages.push_back({"system", {chosen}});
  for (std::size_t i = 0; i < task["earlier"].size(); ++i) {
    messages.push_back({i % 2 == 0 ? "user" : "assistant", {task["earlier"][i].get<std::string>()}});
  }
  messages.push_back({"user", {task["text"].get<std::string>()}});
  return messages;
}

// Nothing if the template refuses the messages, or the model cannot read them.
std::vector<text::Token> readable_prompt(const language::Model& model, chat::Messages messages) {
  try {
    std::vector<text::Token> tokens = encode_without_reasoning(model.file(), messages);
    model.require_known(tokens);
    if (tokens.size() + kDefaultWindow <= model.context()) return tokens;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kOutOfMemory) throw;
  }
  return {};
}

// Whether every sample has the first names and numbers that the answer adds to its question.
bool samples_agree(const std::string& question, const std::string& answer, std::span<const Attempt> samples) {
  std::vector<std::string> words = router::key_words(answer, question);
  words.resize(std::min<std::size_t>(words.size(), 2));
  return !words.empty() && std::ranges::all_of(samples, [&](const Attempt& sample) {
    return std::ranges::all_of(
        words, [&](const std::string& word) { return router::holds_an_answer(sample.response, {word}); });
  });
}

router::Calibration fit_to_mix(const language::Model& model, Reporter& reporter) {
  const std::vector<router::Example> examples = answer_mix(model, "", kDefaultWindow, kBuiltInDoubtWindow, reporter);
  if (examples.empty()) return {};
  return {router::fit_scorer(examples, kDefaultWindow, kBuiltInDoubtWindow, reporter)};
}

Path built_in_path(const Model& model) {
  Path path = calibration_path(model);
  return path.empty() ? path : path.replace_extension(".built-in");
}

// The caller holds the mutex.
std::shared_ptr<const router::Calibration> load_built_in(Model& model) {
  std::shared_ptr<const router::Calibration>& fitted = model.built_in_calibration().fitted;
  if (fitted) return fitted;
  try {
    if (const cact::Tensor* blob = model.reader().find(language::kCalibrationBlob)) {
      const std::string_view bytes(reinterpret_cast<const char*>(blob->stored.data()), blob->stored.size());
      fitted = std::make_shared<router::Calibration>(decode_for(model, bytes, 0, "in " + model.reader().name()));
    } else if (const Path path = built_in_path(model); path_exists(path)) {
      fitted =
          std::make_shared<router::Calibration>(decode_for(model, read_file(path), identity_of(model), path.string()));
    }
  } catch (const Error& error) {
    model.runtime().events.warn(fmt::format("the built-in confidence will be fitted again: {}", error.what()));
  }
  return fitted;
}

}  // namespace

std::vector<router::Example> answer_mix(const language::Model& model, const std::string& system, std::size_t window,
                                        std::size_t doubt_window, Reporter& reporter) {
  if (model.file().reader().find(language::kTemplateBlob) == nullptr) return {};
  std::vector<Task> tasks;
  std::vector<BatchPrompt> prompts;
  const Json unused_chat = Json::array({{{"role", "user"}, {"content", ""}}});
  std::istringstream lines(ChatTemplate(kMix, nullptr).render(unused_chat, nullptr, false, nullptr));
  for (std::string line; std::getline(lines, line);) {
    const Json task = Json::parse(line);
    const std::vector<text::Token> tokens = readable_prompt(model, messages_of(task, system));
    if (tokens.empty()) continue;
    // A third are sampled, so that the fit holds for sampled answers too.
    const bool is_sampled = tasks.size() / 2 % 3 == 1;
    tasks.push_back({task["kind"], task["text"], task["grading"], task["answers"], prompts.size()});
    prompts.push_back({tokens, task["tokens"], is_sampled ? kMixTemperature : 0});
    if (task["grading"] == "agreement")
      prompts.insert(prompts.end(), kSamplesToAgree, {tokens, task["tokens"], kMixTemperature});
  }
  std::vector<Attempt> attempts = answer_all(model, prompts, window, doubt_window, reporter);
  std::vector<router::Example> examples;
  for (const Task& task : tasks) {
    Attempt& attempt = attempts[task.first_prompt];
    const bool is_right = task.grading == "agreement"
                              ? samples_agree(task.text, attempt.response, {&attempt + 1, kSamplesToAgree})
                              : task.grading == "any" || router::holds_an_answer(attempt.response, task.answers);
    examples.push_back({attempt.doubt, std::move(attempt.states), is_right, task.kind});
  }
  return examples;
}

std::string calibration_to_embed(const host::Runtime& runtime, const language::ModelFile& file, Reporter& reporter) {
  constexpr std::uint32_t kContext = 512;
  const router::Calibration calibration =
      fit_to_mix({runtime, file, std::min(kContext, file.family().context)}, reporter);
  return calibration.scorer.is_fitted() ? router::encode_calibration(0, calibration) : "";
}

bool wants_built_in_calibration(const Model& model) {
  const router::Settings& settings = model.runtime().router->settings();
  return settings.policy.mode == router::Mode::kHybrid && settings.auto_calibrate &&
         model.reader().find(language::kTemplateBlob) != nullptr;
}

std::shared_ptr<const router::Calibration> find_built_in_calibration(Model& model) {
  // While another session fits it, there is none yet.
  const std::unique_lock lock(model.built_in_calibration().mutex, end_of_short_wait());
  return lock ? load_built_in(model) : nullptr;
}

std::shared_ptr<const router::Calibration> fit_built_in_calibration(Model& model, Reporter& reporter) {
  BuiltInCalibration& shared = model.built_in_calibration();
  std::unique_lock lock(shared.mutex, std::defer_lock);
  while (!lock.try_lock_until(end_of_short_wait())) reporter.progress("calibrating the confidence", 0, 1);
  if (load_built_in(model)) return shared.fitted;

  const Admission admission(model, batch_bytes(model.placed()), reporter);
  shared.fitted = std::make_shared<router::Calibration>(fit_to_mix(model.placed(), reporter));
  if (!shared.fitted->scorer.is_fitted()) return shared.fitted;
  try {
    const Path path = built_in_path(model);
    if (path.empty()) fail(ErrorKind::kIo, "there is no home");
    make_folders(path.parent_path());
    write_file_atomically(path, router::encode_calibration(identity_of(model), *shared.fitted));
  } catch (const Error& error) {
    reporter.warn(fmt::format("the confidence will be fitted again at the next start: {}", error.what()));
  }
  return shared.fitted;
}

}  // namespace nopal::engine
