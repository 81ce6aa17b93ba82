// Opening a model.
#include "engine/store.h"
#include "sdk/c/boundary.h"
#include "sdk/c/handles.h"

namespace nopal::sdk {
namespace {

constexpr const char* kModelOptions = "the model's options";

std::uint32_t context_in(const Request& options) { return options->integer("context", 1, INT32_MAX, 0); }

std::shared_ptr<Model> with_draft_model(std::shared_ptr<Model> model, const Request& options) {
  if (options->find("draft_model") == nullptr) return model;
  const std::string name = options->string("draft_model");
  const std::shared_ptr<engine::Runtime> runtime = model->shared_runtime();
  CallContext call(*runtime);
  model->set_draft_model(name.empty() ? nullptr : engine::open_model(runtime, name, 0, call));
  return model;
}

}  // namespace
}  // namespace nopal::sdk

using namespace nopal;
using namespace nopal::sdk;

nopal_status nopal_model_open(nopal_runtime* runtime, const char* name, const char* options, nopal_model** model) {
  return create(model, [&] {
    const auto self = share(runtime);
    CallContext call(*self);
    required(name, "the model's name");
    const Request fields(options, kModelOptions, {"context", "convert", "draft_model"});
    if (!fields->boolean("convert", true)) return engine::preview_model(self, name, context_in(fields), call);
    const auto draft =
        fields->find("draft_model") != nullptr ? std::optional(fields->string("draft_model")) : std::nullopt;
    return engine::open_model(self, name, context_in(fields), call, draft);
  });
}

nopal_status nopal_model_open_descriptor(nopal_runtime* runtime, int descriptor, uint64_t offset, const char* options,
                                         nopal_model** model) {
  return create(model, [&] {
    const auto self = share(runtime);
    const File file = File::duplicate(descriptor, fmt::format("descriptor {}", descriptor));
    const Request fields(options, kModelOptions, {"context", "draft_model"});
    return with_draft_model(
        std::make_shared<Model>(self, file, offset, engine::ModelSettings{.context = context_in(fields)}), fields);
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
    const Request fields(options, kModelOptions, {"context", "draft_model"});
    return with_draft_model(
        std::make_shared<Model>(share(runtime), open, engine::ModelSettings{.context = context_in(fields)}), fields);
  });
}

void nopal_model_free(nopal_model* model) { delete model; }
