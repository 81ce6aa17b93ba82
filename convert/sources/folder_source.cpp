#include "convert/sources/folder_source.h"

#include "convert/sources/input.h"
#include "convert/sources/integer_matrix.h"
#include "convert/sources/model_card.h"
#include "convert/sources/tokenizer_files.h"
#include "convert/sources/weights.h"
#include "support/json.h"

namespace nopal::source {
namespace {

Json read_config(const Path& folder) {
  if (is_present(folder / "config.json")) return read_json_object(folder / "config.json");
  if (is_present(folder / kResemblyzerWeights)) return {{"model_type", "resemblyzer"}};
  if (is_present(folder / "adapter_config.json")) {
    fail(ErrorKind::kBadFile, "{} is an adapter, not a model; convert its base model with --lora", folder.string());
  }
  fail(ErrorKind::kNotFound, "{} has no config.json; name a folder in Hugging Face's layout, or a .gguf file",
       folder.string());
}

class FolderSource final : public Source {
 public:
  FolderSource(const Path& folder, bool needs_weights)
      : folder_(folder),
        config_(read_config(folder)),
        generation_config_(read_optional_object(folder / "generation_config.json")),
        store_(open_weights(folder, needs_weights ? Weights::kModel : Weights::kModelIfPresent)),
        tensors_(list_with_integers(store_, config_)) {}

  const Json& config() const override { return config_; }
  const Json& generation_config() const override { return generation_config_; }

  Json side_file(const std::string& name) const override {
    const Path path = folder_ / name;
    return is_present(path) ? parse_json(read_text(path), path.string()) : Json();
  }

  Path folder() const override { return folder_; }
  std::string tokenizer_json() const override { return tokenizer_.tokenizer_json(config_); }
  Json added_tokens() const override { return tokenizer_.added_tokens(); }
  std::string chat_template() const override { return tokenizer_.chat_template(); }
  Json special_tokens() const override { return tokenizer_.special_tokens(); }

  std::string license() const override {
    return is_present(folder_ / "README.md") ? model_card_license(read_text(folder_ / "README.md")) : "";
  }

  const std::vector<TensorInfo>& tensors() const override { return tensors_; }

  void read_rows(const TensorInfo& tensor, std::int64_t first_row, std::span<float> out) const override {
    if (tensor.integers == nullptr) return store_.read_rows(tensor.name, first_row, out);
    tensor.integers->read_rows(first_row, count_rows(tensor, first_row, out.size()), out);
  }

 private:
  Path folder_;
  TokenizerFiles tokenizer_{folder_};
  Json config_;
  Json generation_config_;
  TensorStore store_;
  std::vector<TensorInfo> tensors_;
};

}  // namespace

std::unique_ptr<Source> open_folder(const Path& folder, bool needs_weights) {
  return std::make_unique<FolderSource>(folder, needs_weights);
}

}  // namespace nopal::source
