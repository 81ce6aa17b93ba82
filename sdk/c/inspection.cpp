// The calls that look at a model: its file, its plan, its tokens and its template.
#include "engine/chat/images.h"
#include "engine/chat/prepared_prompt.h"
#include "engine/compile.h"
#include "engine/placement.h"
#include "models/layer_groups.h"
#include "models/speech/gemma4/encoder.h"
#include "sdk/c/boundary.h"
#include "sdk/c/chat_request.h"
#include "sdk/c/figures.h"
#include "sdk/c/handles.h"
#include "sdk/c/messages.h"
#include "text/chat/infill.h"
#include "text/chat/renderer.h"

namespace nopal::sdk {
namespace {

Json describe_tensors(const cact::Reader& reader) {
  if (reader.metadata().contains("source_tensors")) return reader.metadata()["source_tensors"];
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

Json describe(std::span<const host::Program* const> programs, host::Phase phase) {
  Json layers = Json::array();
  for (const host::Program* program : programs) {
    for (const host::LayerChoice& choice : program->placement(phase).layers) {
      if (phase == host::Phase::kDecode && host::is_prefill_only(choice.layer, kLayerGroups)) continue;
      layers.push_back(describe_choice(choice));
    }
  }
  return layers;
}

// A text model's template gets the form of contents that transformers would give it, even if it shows nothing of them.
std::string render(const Model& model, const Json& given, const Json& tools) {
  engine::ChatRequest request;
  read_messages(given, request);
  engine::require_readable(request, model);
  const chat::Renderer& renderer = model.file().renderer();
  if (!model.sees() && renderer.reads_only_parts())
    return renderer.chat_template()->render(given, tools, true, nullptr);
  return renderer.apply_template(request.messages, tools, nullptr);
}

}  // namespace
}  // namespace nopal::sdk

using namespace nopal;
using namespace nopal::sdk;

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
      description["audio_seconds"] = self->has(speech::gemma4::kComponent) ? speech::gemma4::kMaxSeconds : 0;
      description["thinking"] = std::ranges::any_of(chat::kThinkingTags, [&](const chat::ThinkingTags& tags) {
        return self->file().tokenizer().find(tags.end).has_value();
      });
      description["infill"] = chat::find_infill_format(self->file().tokenizer()) != nullptr;
      description["sampling"] =
          cact::Component(self->reader(), language::kComponent).settings().value("sampling", Json::object());
    }
    description["tensors"] = describe_tensors(self->reader());
    return description;
  });
}

nopal_status nopal_plan(nopal_model* model, const char* request, nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(model);
    CallContext call(self->runtime());
    if (Request(request, "the request", {"measure"})->boolean("measure", false)) {
      engine::measure(*self, call);
      if (self->sees() || !self->has(language::kComponent)) {
        call.warn("the times are kept, and will place this model from its next start on");
      }
    }
    const std::vector<const host::Program*> programs = engine::programs_of(*self);
    return Json{{"prefill", describe(programs, host::Phase::kPrefill)},
                {"decode", describe(programs, host::Phase::kDecode)}};
  });
}

nopal_status nopal_compile(nopal_model* model, const char* request, nopal_result** result) {
  return respond(result, [&] {
    const std::string output = Request(request, "the request", {"output"})->string("output");
    const engine::Compiled compiled = engine::compile_ahead(*share(model), output);
    Json targets = Json::array();
    for (const auto& [backend, description] : compiled.targets)
      targets.push_back({{"backend", backend}, {"description", description}});
    return Json{{"path", output}, {"bytes", compiled.bytes}, {"targets", targets}};
  });
}

nopal_status nopal_tokenize(nopal_model* model, const char* request, nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(model);
    const Request fields(request, "the request", {"text", "request"});
    if (const Json* completion = fields->find("request")) {
      if (fields->find("text") != nullptr) fail(ErrorKind::kInvalidArgument, R"(give either "text" or "request")");
      CallContext call(self->runtime());
      const engine::ChatRequest chat = read_chat_request(dump_json(*completion).c_str());
      return Json{{"ids", engine::PreparedPrompt(chat, *self, call).prompt.tokens}};
    }
    const std::string text = fields->string("text");
    if (self->has(language::kComponent)) return Json{{"ids", self->file().tokenizer().encode(text)}};
    const text::Tokenizer tokenizer(cact::Component(self->reader(), self->kind()).blob("tokenizer"));
    return Json{{"ids", tokenizer.encode(text)}};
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
