#include "tools/common/invocation.h"

#include <algorithm>

#include "tools/common/signals.h"

namespace nopal::cli {
namespace {

void ignore_failure(const std::function<void()>& write) {
  try {
    write();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the output may be the very thing that failed
  }
}

}  // namespace

Invocation::~Invocation() { cancel_on_signal(nullptr); }

Json Invocation::pick(std::initializer_list<const char*> keys) const {
  Json picked = Json::object();
  for (const char* key : keys) {
    if (has(key)) picked[key] = arguments[key];
  }
  return picked;
}

Json Invocation::runtime_options() const {
  Json options = pick({"config", "threads", "backend", "trace", "home", "compiled"});
  if (Json::parse(read_configuration(dump_json(options)))["probe"].is_null()) options["probe"] = true;
  options["retry_plugins"] = has("retry");
  if (has("plugin_dir")) options["plugin_dirs"] = arguments["plugin_dir"];
  return options;
}

Json Invocation::configuration() const { return Json::parse(read_configuration(dump_json(runtime_options()))); }

const Runtime& Invocation::runtime() {
  if (!runtime_) {
    runtime_.emplace(dump_json(runtime_options()), [this](std::string_view event) { on_event(event); });
    cancel_on_signal(runtime_->get());
  }
  stop_if_interrupted();
  return *runtime_;
}

const Model& Invocation::model() {
  if (!model_) {
    model_.emplace(runtime(), text("model"), dump_json(pick({"context", "convert", "draft_model"})));
    console.end_progress();
  }
  stop_if_interrupted();
  return *model_;
}

Json Invocation::call(Method<Runtime> method, const Json& request) {
  return Json::parse((runtime().*method)(dump_json(request)));
}

Json Invocation::call(Method<Model> method, const Json& request) {
  return Json::parse((model().*method)(dump_json(request)));
}

void Invocation::show(const Json& result, const std::function<std::string(const Json&)>& in_words) {
  console.write(has("json") ? dump_json(result) + "\n" : in_words(result));
}

void Invocation::report_failure(const std::exception& error) {
  const std::string message = describe_failure(error);
  failure.update({{"success", false}, {"error", message}});
  ignore_failure([&] { console.end_line(); });
  console.note("nopal: " + message);
  if (has("json")) ignore_failure([&] { console.write(dump_json(failure) + "\n"); });
}

void Invocation::on_event(std::string_view event) {
  cancel_if_interrupted();
  const Json fields = Json::parse(event);
  if (fields["type"] == "warning") {
    console.warn(fields["message"].get<std::string>());
  } else if (fields["type"] == "progress") {
    console.progress(fields["stage"].get<std::string>(), fields["done"], fields["total"]);
  }
}

std::string describe_failure(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return "out of memory";
  const auto* from_library = dynamic_cast<const Exception*>(&error);
  if (from_library != nullptr && from_library->status() == NOPAL_CANCELLED && interrupted()) return "interrupted";
  std::string message = error.what();
  std::ranges::replace(message, '\n', ' ');
  return message;
}

}  // namespace nopal::cli
