#include "models/convert/import.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "models/cact/writer.h"
#include "models/language/family.h"
#include "models/text/tokenizer.h"
#include "models/text/tokenizer_compiler.h"
#include "plugin-api/kit/half.h"
#include "plugin-api/kit/layout.h"
#include "plugin-api/kit/weights.h"
#include "support/json.h"

namespace nopal::convert {
namespace {

struct Needed {
  std::string name;
  const source::TensorInfo* info;
  bool is_matrix;
};

// Building the graph over shapes alone shows which tensors the family uses, and in what order.
std::vector<Needed> list_needed(const source::Source& source, const language::Family& family) {
  const std::string prefix = std::string(language::kComponent) + "/";
  std::map<std::string, cact::Tensor> shapes;
  const auto lookup = [&](const std::string& name) -> const cact::Tensor* {
    const source::TensorInfo* info = source.find_tensor(name.substr(prefix.size()));
    if (info == nullptr || info->rows() > UINT32_MAX || info->columns() > UINT32_MAX) return nullptr;
    const auto entry = shapes.try_emplace(name).first;
    const cact::Shape shape{NPL_F32, 0, static_cast<std::uint32_t>(info->rows()),
                            static_cast<std::uint32_t>(info->columns())};
    return &(entry->second = cact::describe(entry->first.c_str(), shape, {}));
  };
  const language::Network network(family, lookup, NPL_F16);

  std::vector<Needed> needed;
  std::set<std::string> listed;
  for (const kit::Op op : network.graph.ops()) {
    for (const npl_weight* weight : kit::weights(*op)) {
      if (!shapes.contains(weight->name) || !listed.insert(weight->name).second) continue;
      const bool is_matrix = (op->kind == NPL_OP_MATMUL || op->kind == NPL_OP_EMBED) && weight == op->weights[0];
      needed.push_back({weight->name, source.find_tensor(weight->name + prefix.size()), is_matrix});
    }
  }
  for (const source::TensorInfo& info : source.tensors()) {
    const bool redundant = info.name == "lm_head.weight" || info.name.ends_with(".inv_freq");
    if (!redundant && !listed.contains(prefix + info.name)) {
      fail(ErrorKind::kUnsupported, "the model has a tensor {:.200} that a {} model of its configuration does not use",
           info.name, family.name);
    }
  }
  return needed;
}

// Some fine-tunes say that their head is tied to the embedding, and yet bring a different one.
bool has_own_head(const source::Source& source) {
  const source::TensorInfo *head = source.find_tensor("lm_head.weight"),
                           *table = source.find_tensor("model.embed_tokens.weight");
  if (head == nullptr || table == nullptr) return false;
  if (head->shape != table->shape) return true;
  std::vector<float> head_row(head->columns()), table_row(head->columns());
  for (std::int64_t row = 0; row < head->rows(); ++row) {
    source.read_rows(*head, row, head_row);
    source.read_rows(*table, row, table_row);
    if (head_row != table_row) return true;
  }
  return false;
}

void check_range(const Needed& tensor, std::span<const float> values, float largest) {
  const auto bad =
      std::find_if(values.begin(), values.end(), [&](float value) { return !(std::abs(value) <= largest); });
  if (bad != values.end()) {
    fail(ErrorKind::kBadFile, "tensor {} holds the value {}, which cannot be stored", tensor.info->name, *bad);
  }
}

void import_tensor(const source::Source& source, const Needed& needed, cact::Writer& writer) {
  const auto rows = static_cast<std::uint32_t>(needed.info->rows());
  const auto columns = static_cast<std::uint32_t>(needed.info->columns());
  cact::OwnedTensor tensor(needed.name, {needed.is_matrix ? NPL_F16 : NPL_F32, 0, rows, columns});
  if (needed.is_matrix) {
    std::vector<float> panel;
    for (std::size_t first = 0; first < rows; first += kit::kPanelRows) {
      panel.resize(std::min(kit::kPanelRows, rows - first) * columns);
      source.read_rows(*needed.info, static_cast<std::int64_t>(first), panel);
      check_range(needed, panel, kit::kLargestHalf);
      for (std::size_t r = 0; r * columns < panel.size(); ++r)
        kit::write_halves(tensor.data(), columns, first + r, &panel[r * columns]);
    }
  } else {
    const std::span values(reinterpret_cast<float*>(tensor.data()), std::size_t{rows} * columns);
    source.read_rows(*needed.info, 0, values);
    check_range(needed, values, std::numeric_limits<float>::max());
  }
  writer.add(tensor);
}

// Models name them in up to three places, and often not the same ones in each.
std::set<text::Token> end_tokens(const source::Source& source, const text::Tokenizer& tokenizer,
                                 std::uint32_t vocabulary) {
  std::set<text::Token> tokens;
  for (const Json* config : {&source.config(), &source.generation_config()}) {
    for (const Json& id : config->value("eos_token_id", Json())) {
      if (id.is_number_integer() && id >= 0 && id < vocabulary) tokens.insert(id.get<text::Token>());
    }
  }
  const Json special = source.special_tokens();
  if (const auto token = tokenizer.find(JsonFields(special, "the special tokens").string("eos_token", "")))
    tokens.insert(*token);
  return tokens;
}

}  // namespace

void import_half_precision(const source::Source& source, const std::string& source_name, File& output,
                           Reporter& reporter) {
  Json config = source.config();
  if (has_own_head(source)) config["tie_word_embeddings"] = false;
  const std::unique_ptr<language::Family> family = language::read_family(config);
  const std::vector<Needed> needed = list_needed(source, *family);
  const std::vector<std::byte> image = text::compile_tokenizer(source.tokenizer_json());
  const text::Tokenizer tokenizer(image);
  if (tokenizer.size() > family->vocabulary) {
    fail(ErrorKind::kBadFile, "the tokenizer has {} tokens, but the model only {}", tokenizer.size(),
         family->vocabulary);
  }
  if (std::any_of(needed.begin(), needed.end(), [](const Needed& tensor) { return tensor.info->rounded; })) {
    reporter.warn(
        "the source is already rounded, and rounding it again loses more; convert the original model if you can");
  }

  cact::Writer writer(output);
  writer.add_blob(language::kTokenizerBlob, image);
  if (const std::string text = source.chat_template(); !text.empty()) {
    writer.add_blob(language::kTemplateBlob, std::as_bytes(std::span(text)));
  }
  std::int64_t parameters = 0, done = 0;
  for (const Needed& tensor : needed) parameters += tensor.info->rows() * tensor.info->columns();
  for (const Needed& tensor : needed) {
    import_tensor(source, tensor, writer);
    done += tensor.info->rows() * tensor.info->columns();
    reporter.progress("reading the source", static_cast<double>(done), static_cast<double>(parameters));
  }

  const Json component = {{"config", config},
                          {"special_tokens", source.special_tokens()},
                          {"end_tokens", end_tokens(source, tokenizer, family->vocabulary)}};
  writer.finish({{"source", source_name},
                 {"license", source.license()},
                 {"family", family->name},
                 {"parameters", parameters},
                 {"components", {{language::kComponent, component}}}});
}

}  // namespace nopal::convert
