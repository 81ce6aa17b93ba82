#include "sdk/model.h"

#include <cmath>

#include "host/measure.h"
#include "models/embedding/model.h"
#include "models/language/prompt.h"
#include "models/speech/model.h"
#include "models/vision/model.h"
#include "sdk/boundary.h"
#include "sdk/figures.h"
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

Json describe_tensors(const cact::Reader& reader) {
  Json tensors = Json::array();
  for (const cact::Tensor& tensor : reader.tensors()) {
    const npl_weight& weight = tensor.weight;
    if (weight.type == cact::kBlob) continue;
    tensors.push_back({{"name", weight.name},
                       {"type", cact::type_name(weight)},
                       {"shape", {weight.rows, weight.columns}},
                       {"bytes", tensor.stored.size()}});
  }
  return tensors;
}

std::vector<const host::Program*> programs_of(Model& model) {
  if (model.has(speech::kComponent)) return model.placed<speech::Model>().family().programs();
  if (model.has(embedding::kComponent)) return {&model.placed<embedding::Model>().program()};
  std::vector<const host::Program*> programs;
  if (model.sees()) programs = model.placed<vision::Model>().programs();
  programs.push_back(&model.placed().program());
  return programs;
}

void measure(Model& model, Call& call) {
  const host::Runtime& host = model.runtime().host;
  const bool has_language = model.has(language::kComponent);
  if (has_language) language::Model::measure(host, model.file(), model.context(), call);
  if (has_language && !model.sees()) return;
  for (const host::Program* program : has_language ? model.placed<vision::Model>().programs() : programs_of(model)) {
    host::measure(host, program->ops(), program->outputs(), program->limits(), call);
  }
  call.warn("the times are kept, and will place this model from its next start on");
}

Json describe(std::span<const host::Program* const> programs, host::Phase phase) {
  Json layers = Json::array();
  for (const host::Program* program : programs) {
    for (const host::LayerChoice& choice : program->placement(phase).layers) {
      if (phase == host::Phase::kDecode && host::Layer{choice.layer}.is_encoder()) continue;
      layers.push_back({{"layer", choice.layer}, {"backend", choice.backend->name()}, {"reason", choice.reason}});
    }
  }
  return layers;
}

// A text model's template gets the form of contents that transformers would give it, even if it shows nothing of them.
std::string render(const Model& model, const Json& given, const Json& tools) {
  language::ImageParts images;
  const Json messages = language::read_messages(given, model.sees() ? &images : nullptr);
  const std::optional<ChatTemplate> chat_template = model.file().chat_template();
  if (!model.sees() && chat_template && language::reads_only_parts(*chat_template)) {
    return chat_template->render(given, tools, true, nullptr);
  }
  return language::render_chat(chat_template, messages, tools, nullptr);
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

bool Model::sees() const { return has(vision::kComponent); }

std::string Model::kind() const {
  if (has(language::kComponent)) return language::kComponent;
  const Json& components = reader_->metadata().at("components");
  if (components.empty()) fail(ErrorKind::kBadFile, "{} holds no model", reader_->name());
  return components.begin().key();
}

const language::ModelFile& Model::file() const {
  if (!file_) cact::Component::fail_missing(*reader_, language::kComponent);
  return *file_;
}

const language::Model& Model::placed() {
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
    const std::uint32_t context = context_in(options);
    return std::make_shared<Model>(self, open_store(*self, call).resolve(required(name, "the model's name"), call),
                                   context);
  });
}

nopal_status nopal_model_open_descriptor(nopal_runtime* runtime, int descriptor, uint64_t offset, const char* options,
                                         nopal_model** model) {
  return create(model, [&] {
    const auto self = share(runtime);
    const auto open = [&] {
      return cact::open_verified(File::duplicate(descriptor, fmt::format("descriptor {}", descriptor)), offset,
                                 self->stamps());
    };
    return std::make_shared<Model>(self, open, context_in(options));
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

nopal_status nopal_inspect(nopal_model* model, const char* request, nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(model);
    require_empty(request, "the request");
    Json description = describe_file(self->reader());
    description["kind"] = self->kind();
    if (self->has(language::kComponent)) {
      description["context"] = self->file().family().context;
      description["vocabulary"] = self->file().family().vocabulary;
      description["chat_template"] = self->reader().find(language::kTemplateBlob) != nullptr;
      description["vision"] = self->sees();
    }
    description["tensors"] = describe_tensors(self->reader());
    return description;
  });
}

nopal_status nopal_plan(nopal_model* model, const char* request, nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(model);
    Call call(self->runtime());
    if (Request(request, "the request", {"measure"})->boolean("measure", false)) {
      measure(*self, call);
    }
    const std::vector<const host::Program*> programs = programs_of(*self);
    return Json{{"prefill", describe(programs, host::Phase::kPrefill)},
                {"decode", describe(programs, host::Phase::kDecode)}};
  });
}

nopal_status nopal_tokenize(nopal_model* model, const char* request, nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(model);
    const text::Tokenizer tokenizer(cact::Component(self->reader(), self->kind()).blob("tokenizer"));
    return Json{{"ids", tokenizer.encode(Request(request, "the request", {"text"})->string("text"))}};
  });
}

nopal_status nopal_template(nopal_model* model, const char* request, nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(model);
    const Request fields(request, "the request", {"messages", "tools"});
    const Json* tools = fields->find("tools");
    if (tools != nullptr && !tools->is_array()) fields->reject("tools", "a list");
    return Json{{"prompt", render(*self, fields->at("messages"), tools != nullptr ? *tools : Json())}};
  });
}
