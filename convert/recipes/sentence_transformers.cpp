#include "convert/recipes/sentence_transformers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "convert/sources/input.h"
#include "convert/sources/model_card.h"
#include "convert/sources/weights.h"
#include "models/embedding/head.h"
#include "support/json.h"

namespace nopal::embedding {
namespace {

constexpr const char* kPoolingFile = "1_Pooling/config.json";

// An empty object if the model has none.
class SideFile {
 public:
  SideFile(const source::Source& source, const char* name)
      : json_(or_empty(source.side_file(name))), fields_(json_, name) {}
  const JsonFields* operator->() const { return &fields_; }
  const Json& json() const { return json_; }

 private:
  static Json or_empty(Json json) { return json.is_null() ? Json::object() : std::move(json); }

  Json json_;
  JsonFields fields_;
};

struct Modules {
  bool normalizes = false;
  std::vector<std::string> dense;  // the activation of each
  std::int64_t width;              // of the vector so far
};

// A model that is one file has the module among its own side files and tensors.
void add_dense(const source::DerivedSource& source, const std::string& path, Modules& modules, cact::Writer& writer) {
  const Path folder = source.folder() / path;
  const bool is_inside = source.folder().empty();
  if (!is_inside && (!source::is_plain_file_name(path) || !source::is_present(folder / "config.json"))) {
    fail(ErrorKind::kNotFound, "the model has no folder {} with its Dense module; download that too",
         source::quote(path));
  }
  const Json json =
      is_inside ? source.side_file(path + "/config.json") : source::read_json_object(folder / "config.json");
  const JsonFields config(json, path + "/config.json", ErrorKind::kUnsupported);
  for (const char* key : {"module_input_name", "module_output_name"}) {
    if (config.string(key, "sentence_embedding") != "sentence_embedding") config.reject(key, "sentence_embedding");
  }
  if (config.boolean("use_residual", false)) config.reject("use_residual", "false");
  const std::string activation = config.string("activation_function", ".Tanh");
  if (!activation.ends_with(".Tanh") && !activation.ends_with(".Identity"))
    config.reject("activation_function", "Tanh or Identity");

  const std::int64_t width = config.integer("out_features", 1, 1 << 14);
  const source::TensorStore store =
      is_inside ? source::TensorStore() : source::open_weights(folder, source::Weights::kModel);
  const auto read = [&](const char* name, const std::vector<std::int64_t>& shape) {
    if (is_inside) return source.original(path + "/" + name, shape);
    if (store.info(name).shape == shape) return store.read_all(name);
    fail(ErrorKind::kBadFile, "the tensor {} of {} must be {}", name, path, fmt::join(shape, " by "));
  };
  const std::size_t layer = modules.dense.size();
  writer.add(cact::OwnedTensor(dense_tensor_name(kComponent, layer, "weight"), width,
                               read("linear.weight", {width, modules.width})));
  writer.add(
      cact::OwnedTensor(dense_tensor_name(kComponent, layer, "bias"), 1,
                        config.boolean("bias", true) ? read("linear.bias", {width}) : std::vector<float>(width)));
  modules.dense.emplace_back(activation.ends_with(".Tanh") ? "tanh" : "identity");
  modules.width = width;
}

Modules read_modules(const source::DerivedSource& source, const Shape& shape, cact::Writer& writer) {
  constexpr std::size_t kMaxModules = 16;  // a Dense module is written again each time that it is listed
  const Json listed = source.side_file("modules.json");
  if (listed.size() > kMaxModules)
    fail(ErrorKind::kUnsupported, "modules.json lists more than {} modules", kMaxModules);
  Modules modules{.width = shape.width};
  for (const Json& module : listed) {
    const JsonFields fields(module, "a module of modules.json");
    const std::string type = fields.string("type");
    if (type.ends_with(".Normalize")) {
      modules.normalizes = true;
    } else if (type.ends_with(".Dense")) {
      if (modules.normalizes) fail(ErrorKind::kUnsupported, "a Dense module after Normalize is not supported");
      add_dense(source, fields.string("path"), modules, writer);
    } else if (type.ends_with(".Pooling")) {
      if (fields.string("path") != "1_Pooling" || source.side_file(kPoolingFile).is_null()) {
        fail(ErrorKind::kNotFound, "the model has no {}, which says how it pools; download that too", kPoolingFile);
      }
    } else if (!type.ends_with(".Transformer")) {
      fail(ErrorKind::kUnsupported, "the model's module {:.100} is not supported", type);
    }
  }
  return modules;
}

// e5's prompts are in none of its settings. Its card says that a text for any other use than retrieval is a query.
Json prompts_in_card(const source::Source& source) {
  constexpr const char *kQuery = "query: ", *kPassage = "passage: ";
  const Path path = source.folder() / "README.md";
  const std::string card = !source.folder().empty() && source::is_present(path) ? source::read_text(path) : "";
  if (!source::model_card_quotes(card, kQuery) || !source::model_card_quotes(card, kPassage)) return Json::object();
  return {{"prompt", kQuery}, {"query_prompt", kQuery}, {"passage_prompt", kPassage}, {"accepts_prompted_text", true}};
}

// Several are joined by "+", which no model file accepts.
std::string pooling_of(const SideFile& pooling) {
  std::vector<std::string> modes = pooling->strings("pooling_mode");
  for (const auto& [key, value] : pooling.json().items()) {
    constexpr std::string_view kStart = "pooling_mode_";
    if (!key.starts_with(kStart) || !pooling->boolean(key, false)) continue;
    const std::string mode = key.substr(kStart.size());
    modes.push_back(mode == "cls_token" ? "cls" : mode == "mean_tokens" ? "mean" : mode == "max_tokens" ? "max" : mode);
  }
  return modes.empty() ? "mean" : fmt::to_string(fmt::join(modes, "+"));
}

}  // namespace

Json read_sentence_transformers(const source::DerivedSource& source, const Shape& shape, cact::Writer& writer) {
  const Modules modules = read_modules(source, shape, writer);
  const SideFile pooling(source, kPoolingFile), transformer(source, "sentence_bert_config.json"),
      tokenizer(source, "tokenizer_config.json"), library(source, "config_sentence_transformers.json");
  const double longest =
      transformer->number("max_seq_length", 4, HUGE_VAL, tokenizer->number("model_max_length", 4, HUGE_VAL, HUGE_VAL));

  const Json none = Json::object();
  const JsonFields prompts(library->find("prompts") != nullptr ? library->at("prompts") : none, "the model's prompts");
  const std::string plain = prompts.string(library->string("default_prompt_name", ""), "");
  const std::string query = prompts.string("query", plain);
  const std::string passage = prompts.string("document", prompts.string("passage", plain));
  if (!pooling->boolean("include_prompt", true) && !(plain + query + passage).empty()) {
    fail(ErrorKind::kUnsupported, "pooling that leaves out the prompt (include_prompt) is not supported");
  }
  Json settings = {{"max_tokens", static_cast<int>(std::min<double>(longest, shape.positions - shape.first_position))},
                   {"lower_case", transformer->boolean("do_lower_case", false)},
                   {"pooling", pooling_of(pooling)},
                   {"normalize", modules.normalizes},
                   {"prompt", plain},
                   {"query_prompt", query},
                   {"passage_prompt", passage}};
  if ((plain + query + passage).empty()) settings.update(prompts_in_card(source));
  if (!modules.dense.empty()) settings["dense"] = modules.dense;
  if (library->find("truncate_dim") != nullptr)
    settings["truncate_dim"] = library->integer("truncate_dim", 1, INT32_MAX);
  if (settings.contains("dense") || settings.contains("truncate_dim")) writer.require_version(2);
  return settings;
}

}  // namespace nopal::embedding
