#include "sdk/cactus/model.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

namespace nopal::cactus {
namespace {

#ifdef __aarch64__
constexpr const char* kCpuBackend = "neon";
#else
constexpr const char* kCpuBackend = "x86";
#endif

// The open models share one runtime, and so its threads.
std::mutex runtime_mutex;
std::weak_ptr<const Runtime> latest_runtime;
std::string chosen_backend;

void log_warning(std::string_view text) {
  const Json event = Json::parse(text);
  if (event["type"] == "warning") log(kWarningLevel, event.value("message", "").c_str());
}

std::shared_ptr<const Runtime> make_runtime(const std::string& backend) {
  return std::make_shared<const Runtime>(dump_json({{"backend", backend}}), log_warning);
}

std::shared_ptr<const Runtime> shared_runtime() {
  const std::lock_guard lock(runtime_mutex);
  std::shared_ptr<const Runtime> runtime = latest_runtime.lock();
  if (!runtime) latest_runtime = runtime = make_runtime(chosen_backend);
  return runtime;
}

void choose_backend(const std::string& name) {
  const std::string backend = name == "auto" ? "" : name == "cpu" ? kCpuBackend : name;
  const Json candidates = Json::parse(make_runtime("")->backends())["backends"];
  const auto is_it = [&](const Json& found) { return found["name"] == backend && found["available"] == true; };
  if (!backend.empty() && std::none_of(candidates.begin(), candidates.end(), is_it)) {
    fail(ErrorKind::kNotFound, "there is no {} backend here; `nopal backends` lists those that there are", backend);
  }
  const std::lock_guard lock(runtime_mutex);
  chosen_backend = backend;
  latest_runtime.reset();
}

}  // namespace

OpenModel::OpenModel(const char* name, const char* corpus)
    : runtime_(shared_runtime()), model_(*runtime_, name), corpus_(is_given(corpus) ? corpus : "") {
  const Json description = Json::parse(model_.inspect());
  family_ = description.value("family", "");
  const char* named = std::getenv("NOPAL_CACTUS_EMBEDDING_MODEL");
  embedder_name_ = is_given(named) ? named : NOPAL_DEFAULT_EMBEDDING_MODEL;
  if (description["kind"] == "embedding") embedder_ = model_;
  if (corpus_.empty()) return;
  corpus_ = std::filesystem::absolute(corpus_);
  if (!std::filesystem::exists(corpus_)) fail(ErrorKind::kNotFound, "the corpus {} does not exist", corpus_);
  index_.emplace(embedder(), dump_json({{"path", corpus_}})).sync();
}

Model OpenModel::embedder() {
  const std::lock_guard lock(retrieval_mutex_);
  if (!embedder_) embedder_.emplace(*runtime_, embedder_name_);
  return *embedder_;
}

Json OpenModel::rag() const { return index_ ? Json{{"path", corpus_}, {"model", embedder_name_}} : Json(); }

Json OpenModel::search_corpus(const char* query, std::size_t top) {
  const std::lock_guard lock(retrieval_mutex_);
  if (!index_) fail(ErrorKind::kInvalidArgument, "the model has no corpus; give cactus_init a folder");
  return Json::parse(index_->query(dump_json({{"query", query}, {"top", top}})))["chunks"];
}

Session OpenModel::session() {
  std::unique_lock lock(calls_mutex_);
  if (session_) return *session_;
  // Placing a model can take long and can log, and neither may hold up `stop`.
  lock.unlock();
  Session made(model_);
  lock.lock();
  if (!session_) session_ = std::move(made);
  return *session_;
}

std::shared_ptr<const Audio> OpenModel::watch(Audio audio) {
  auto shared = std::make_shared<const Audio>(std::move(audio));
  const std::lock_guard lock(calls_mutex_);
  audio_ = shared;
  return shared;
}

void OpenModel::stop() {
  ++stops_;
  const std::lock_guard lock(calls_mutex_);
  if (session_) session_->cancel();
  if (const auto audio = audio_.lock()) audio->cancel();
}

void OpenModel::reset() {
  const std::lock_guard lock(calls_mutex_);
  session_.reset();
}

}  // namespace nopal::cactus

using namespace nopal;
using namespace nopal::cactus;

cactus_model_t cactus_init(const char* model, const char* corpus, bool /*cache_index*/) {
  return guard<void*>(nullptr, [&] { return make_handle<OpenModel>(required(model, "the model's path"), corpus); });
}

void cactus_destroy(cactus_model_t model) {
  cactus_stop(model);
  free_handle<OpenModel>(model);
}

void cactus_reset(cactus_model_t model) {
  if (model != nullptr) share<OpenModel>(model)->reset();
}

void cactus_stop(cactus_model_t model) {
  if (model != nullptr) share<OpenModel>(model)->stop();
}

int cactus_set_backend(const char* backend) {
  return guard(kFailed, [&] {
    choose_backend(required(backend, "the backend's name"));
    return 0;
  });
}
