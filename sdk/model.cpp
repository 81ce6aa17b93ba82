#include "sdk/model.h"

#include <cmath>

#include "models/vision/model.h"
#include "sdk/boundary.h"
#include "sdk/store.h"

namespace nopal::sdk {
namespace {

void warn_if_ruined(const cact::Reader& reader, Events& events) {
  const Json* quality = JsonFields(reader.metadata(), reader.name()).find("quality");
  if (quality == nullptr) return;
  const JsonFields fields(*quality, "the quality of " + reader.name());
  const double kl = fields.number("kl", -HUGE_VAL, HUGE_VAL, 0), cosine = fields.number("cosine", -2, 2, 1);
  if (kl <= cact::kRuinousKl && cosine >= cact::kRuinousCosine) return;
  events.warn(fmt::format("conversion ruined {} ({}), so expect nonsense; convert it again with more bits",
                          reader.name(),
                          kl > cact::kRuinousKl ? fmt::format("KL {:.2f}", kl) : fmt::format("cosine {:.2f}", cosine)));
}

std::uint32_t context_in(const char* options) {
  return Request(options, "the model's options", {"context"})->integer("context", 1, INT32_MAX, 0);
}

}  // namespace

Model::Model(std::shared_ptr<Runtime> runtime, const std::function<std::unique_ptr<cact::Reader>()>& open,
             std::uint32_t context)
    : runtime_(std::move(runtime)) {
  const Stopwatch time;
  reader_ = open();
  if (context != 0 || has(language::kComponent)) {
    const std::uint32_t longest = file_.emplace(reader_).family().context;
    if (context > longest) {
      fail(ErrorKind::kInvalidArgument, "a context of {} tokens is more than this model's {}", context, longest);
    }
    context_ = context == 0 ? longest : context;
  }
  load_seconds_ = time.seconds();
  warn_if_ruined(*reader_, runtime_->events);
}

Model::Model(const std::shared_ptr<Runtime>& runtime, const File& file, std::uint64_t offset, std::uint32_t context)
    : Model(runtime, [&] { return cact::open_verified(file, offset, runtime->stamps()); }, context) {
  watch_.emplace(file, offset, *reader_);
}

void Model::require_intact() const {
  if (watch_) watch_->require_intact();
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
  require_intact();
  const std::lock_guard lock(mutex_);
  if (!placed_) {
    const Stopwatch time;
    placed_.emplace(runtime_->host, file(), context_);
    load_seconds_ += time.seconds();
  }
  return *placed_;
}

}  // namespace nopal::sdk

using namespace nopal;
using namespace nopal::sdk;

nopal_status nopal_model_open(nopal_runtime* runtime, const char* name, const char* options, nopal_model** model) {
  return create(model, [&] {
    const auto self = share(runtime);
    Call call(*self);
    return open_model(self, required(name, "the model's name"), context_in(options), call);
  });
}

nopal_status nopal_model_open_descriptor(nopal_runtime* runtime, int descriptor, uint64_t offset, const char* options,
                                         nopal_model** model) {
  return create(model, [&] {
    const auto self = share(runtime);
    const File file = File::duplicate(descriptor, fmt::format("descriptor {}", descriptor));
    return std::make_shared<Model>(self, file, offset, context_in(options));
  });
}

nopal_status nopal_model_open_memory(nopal_runtime* runtime, const void* bytes, size_t size, const char* options,
                                     nopal_model** model) {
  return create(model, [&] {
    const auto open = [&] {
      const std::span memory(static_cast<const std::byte*>(required(bytes, "the model's memory")), size);
      auto reader = std::make_unique<cact::Reader>(memory, "the model in memory");
      reader->verify();
      return reader;
    };
    return std::make_shared<Model>(share(runtime), open, context_in(options));
  });
}

void nopal_model_free(nopal_model* model) { delete model; }
