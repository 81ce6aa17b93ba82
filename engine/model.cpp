#include "engine/model.h"

#include <cmath>

#include "engine/file_check.h"
#include "engine/store.h"
#include "models/language/generation/assistant.h"
#include "models/vision/model.h"
#include "support/json.h"

namespace nopal::engine {
namespace {

// A draft model that nobody asked for must not take the memory of a long answer. Its cache is about as large as its
// file.
bool has_room_for_draft(const language::Model& target, const Path& draft) {
  const std::uint64_t budget = target.memory().budget();
  const std::uint64_t own = target.file().reader().header().file_bytes + working_bytes(std::array{&target.program()});
  return budget == 0 || own + 2 * File::open(draft).size() <= budget;
}

void warn_if_ruined(const cact::Reader& reader, EventChannel& events) {
  const Json* quality = JsonFields(reader.metadata(), reader.name()).find("quality");
  if (quality == nullptr) return;
  const JsonFields fields(*quality, "the quality of " + reader.name());
  const double kl = fields.number("kl", -HUGE_VAL, HUGE_VAL, 0), cosine = fields.number("cosine", -2, 2, 1);
  if (kl <= cact::kMaxKl && cosine >= cact::kMinCosine) return;
  events.warn(fmt::format("conversion ruined {} ({}), so expect nonsense; convert it again with more bits",
                          reader.name(),
                          kl > cact::kMaxKl ? fmt::format("KL {:.2f}", kl) : fmt::format("cosine {:.2f}", cosine)));
}

}  // namespace

Model::Model(std::shared_ptr<Runtime> runtime, const std::function<std::unique_ptr<cact::Reader>()>& open,
             ModelSettings settings)
    : runtime_(std::move(runtime)),
      settings_(std::move(settings)),
      host_(runtime_->host, settings_.pins, settings_.artifact_writer) {
  const std::uint32_t context = settings_.context;
  const Stopwatch time;
  reader_ = open();
  residency_.emplace(host_.memory(), *reader_);
  require_intact();
  if (context != 0 || has(language::kComponent)) {
    const std::uint32_t longest = file_.emplace(reader_).family().context;
    if (context > longest) {
      fail(ErrorKind::kInvalidArgument, "a context of {} tokens is more than this model's {}", context, longest);
    }
    context_ = context == 0 ? file_->family().default_context() : context;
  }
  load_seconds_ = time.seconds();
  warn_if_ruined(*reader_, runtime_->events);
}

Model::Model(const std::shared_ptr<Runtime>& runtime, const File& file, std::uint64_t offset, ModelSettings settings)
    : Model(runtime, [&] { return cact::open_verified(file, offset, runtime->stamps()); }, std::move(settings)) {}

void Model::require_intact() const { use_file(reader_); }

void Model::require_weights() const {
  if (!reader().metadata().contains("source_tensors")) return;
  fail(ErrorKind::kInvalidArgument, R"({} was opened with "convert": false, so it cannot run; open it without that)",
       reader_->name());
}

const cact::Reader& Model::reader() const {
  require_intact();
  return *reader_;
}

bool Model::sees() const { return has(vision::kComponent); }

std::string Model::kind() const {
  if (has(language::kComponent)) return language::kComponent;
  const Json& components = reader_->metadata().at("components");
  if (components.empty()) fail(ErrorKind::kBadFile, "{} holds no model", reader_->name());
  return components.begin().key();
}

const language::ModelFile& Model::file() const {
  require_intact();
  if (!file_) cact::Component::fail_missing(*reader_, language::kComponent);
  return *file_;
}

const language::Model& Model::placed() {
  require_weights();
  const std::lock_guard lock(mutex_);
  if (!placed_) {
    const Stopwatch time;
    const auto call = call_unless_in_one();
    placed_.emplace(host_, file(), context_);
    load_seconds_ += time.seconds();
  }
  return *placed_;
}

std::unique_ptr<CallContext> Model::call_unless_in_one() const {
  return CurrentReporter::get() == nullptr ? std::make_unique<CallContext>(*runtime_) : nullptr;
}

void Model::set_draft_model(std::shared_ptr<Model> draft) {
  if (draft && draft->has(language::kAssistantComponent)) {
    language::Assistant::require_fit(draft->reader(), file());
  } else if (draft) {
    language::require_same_tokens(file(), draft->file());
  }
  draft_ = std::move(draft);
  is_draft_chosen_ = true;
}

std::vector<Residency*> Model::residencies() {
  const std::lock_guard lock(mutex_);
  if (draft_) return {&*residency_, &*draft_->residency_};
  return {&*residency_};
}

language::DraftHelper Model::draft_model() {
  const language::Model& target = placed();
  try {
    const std::lock_guard lock(mutex_);
    const Path kept = std::exchange(is_draft_chosen_, true) ? Path() : find_draft_model(*runtime_, *reader_);
    if (!kept.empty() && has_room_for_draft(target, kept)) set_draft_model(std::make_shared<Model>(runtime_, kept));
    if (!draft_) return {};
    if (!draft_->has(language::kAssistantComponent)) return &draft_->placed();
    draft_->require_weights();
    if (!assistant_) assistant_ = std::make_shared<language::Assistant>(draft_->host(), draft_->reader(), target);
    return assistant_.get();
  } catch (const Error& error) {
    runtime_->events.warn(fmt::format("answers will be slower, without their draft model: {}", error.what()));
    return {};
  }
}

}  // namespace nopal::engine
