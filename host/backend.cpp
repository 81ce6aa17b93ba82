#include "host/backend.h"

#include <cstring>

#include "host/thread_team.h"
#include "plugin-api/kit/weights.h"
#include "support/error.h"

namespace nopal::host {
namespace {

const char* text_of(npl_message& message) {
  message.text[sizeof message.text - 1] = '\0';
  return message.text[0] == '\0' ? "it gave no reason" : message.text;
}

}  // namespace

Backend::Backend(const npl_plugin& plugin, std::shared_ptr<void> library, const Path& path, BackendOptions options,
                 ThreadTeam& team, Warn warn)
    : library_(std::move(library)),
      plugin_(plugin),
      path_(path.string()),
      options_(std::move(options)),
      team_(team),
      warn_(std::move(warn)) {
  for (const auto& [key, value] : options_) {
    option_keys_.push_back(key.c_str());
    option_values_.push_back(value.c_str());
  }
  host_ = {
      .struct_size = sizeof host_,
      .abi_minor = NPL_ABI_MINOR,
      .thread_count = team.size(),
      .context = this,
      .plugin_path = path_.c_str(),
      .option_keys = option_keys_.data(),
      .option_values = option_values_.data(),
      .option_count = static_cast<std::uint32_t>(options_.size()),
      .parallel_for = [](const npl_host* host, std::uint32_t count, npl_task task,
                         void* argument) { static_cast<Backend*>(host->context)->team_.run(count, task, argument); },
      .warn =
          [](const npl_host* host, const char* text) {
            const auto* self = static_cast<const Backend*>(host->context);
            self->warn_(fmt::format("{}: {}", self->name(), text));
          },
      .extension = [](const npl_host*, const char* name) -> const void* {
        return std::strcmp(name, NPL_EXT_WEIGHTS) == 0 ? &kit::weights_extension() : nullptr;
      },
  };
  npl_message message{};
  if (plugin_.open(&host_, &handle_, &device_, &message) != NPL_OK) fail(ErrorKind::kBackend, "{}", text_of(message));
  if (device_.description == nullptr) device_.description = "";
}

Backend::~Backend() { plugin_.close(handle_); }

Answer Backend::query(const npl_op& op, const npl_limits& typical, bool tapped) const {
  const npl_question question{sizeof question, &op, &typical, tapped};
  Answer answer;
  npl_message message{};
  const std::lock_guard lock(mutex_);
  answer.accepted = plugin_.query(handle_, &question, &answer.cost, &message) == NPL_OK;
  if (!answer.accepted) answer.reason = text_of(message);
  return answer;
}

npl_program* Backend::compile(const npl_span& span, std::uint64_t& scratch_bytes) const {
  npl_program* program = nullptr;
  npl_message message{};
  const std::lock_guard lock(mutex_);
  check(plugin_.compile(handle_, &span, &program, &scratch_bytes, &message), "compile", message);
  return program;
}

void Backend::run(npl_program* program, const npl_run& run) const {
  npl_message message{};
  std::unique_lock lock(mutex_, std::defer_lock);
  if (!is_cpu()) lock.lock();
  check(plugin_.run(program, &run, &message), "run", message);
}

void Backend::release(npl_program* program) const {
  const std::lock_guard lock(mutex_);
  plugin_.release(program);
}

void Backend::check(npl_status status, const char* action, npl_message& message) const {
  if (status == NPL_OK) return;
  fail(status == NPL_OUT_OF_MEMORY ? ErrorKind::kOutOfMemory : ErrorKind::kBackend, "the {} backend failed to {}: {}",
       name(), action, text_of(message));
}

}  // namespace nopal::host
