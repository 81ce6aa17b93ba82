#include "convert/sources/gguf_source.h"

#include <cstdlib>

#include "convert/sources/derived.h"
#include "convert/sources/gguf_config.h"
#include "convert/sources/gguf_embedder.h"
#include "convert/sources/gguf_options.h"
#include "convert/sources/gguf_split.h"
#include "convert/sources/gguf_tokenizer.h"
#include "convert/sources/input.h"
#include "support/json.h"

namespace nopal::source {
namespace {

class GgufSource final : public Source {
 public:
  explicit GgufSource(const Path& path) : file_(open_first_part(path)) {
    const GgufFamily& family = find_family(file_);
    check_gguf_tokenizer(file_, !family.is_decoder);
    store_ = gather_tensors(file_);
    config_ = gguf_config(file_, family, store_);
    generation_config_ = gguf_generation_config(file_);
    head_dim_ = config_.value("head_dim", std::int64_t{1});
    if (embeds(file_, family)) {
      GgufOptions options(file_, family.architecture);
      side_files_ = sentence_transformers_files(options, store_);
    }
    for (const TensorInfo& stored : store_.list()) {
      if (!is_gguf_setting(stored.name) && !is_after_last_layer(family, stored.name)) add_origin(family, stored);
    }
    for (const auto& [name, origin] : origins_) {
      tensors_.push_back(store_.info(origin.gguf_name));
      tensors_.back().name = name;
    }
  }

  const GgufFamily& family() const { return find_family(file_); }
  const Json& config() const override { return config_; }
  const Json& generation_config() const override { return generation_config_; }
  Json side_file(const std::string& name) const override { return side_files_.value(name, Json()); }
  std::string tokenizer_json() const override { return gguf_tokenizer_json(file_); }
  std::string chat_template() const override { return std::string(file_.string("tokenizer.chat_template", "")); }
  Json special_tokens() const override { return gguf_special_tokens(file_); }

  std::string license() const override {
    const std::string_view license = file_.string("general.license", "");
    return std::string(license == "other" ? file_.string("general.license.name", license) : license);
  }

  const std::vector<TensorInfo>& tensors() const override { return tensors_; }

  void read_rows(const TensorInfo& tensor, std::int64_t first_row, std::span<float> out) const override {
    file_.require_intact();
    const auto found = origins_.find(tensor.name);
    if (found == origins_.end()) fail(ErrorKind::kBadFile, "the model has no tensor {}", quote(tensor.name));
    const TensorInfo& stored = store_.info(found->second.gguf_name);
    const std::int64_t rows = count_rows(stored, first_row, out.size());
    if (!found->second.pairs_are_adjacent) {
      store_.read_rows(stored.name, first_row, out);
    } else if (stored.shape.size() == 1) {
      const std::vector<float> bias = store_.read_all(stored.name);
      for (std::int64_t i = 0; i < std::ssize(out); ++i) out[i] = bias[stored_position(i)];
    } else {
      for (std::int64_t i = 0; i < rows; ++i) {
        const std::span row = out.subspan(i * stored.columns(), stored.columns());
        store_.read_rows(stored.name, stored_position(first_row + i), row);
      }
    }
    if (const float offset = found->second.offset; offset != 0) {
      for (float& value : out) value -= offset;
    }
  }

 private:
  struct Origin {
    std::string gguf_name;
    bool pairs_are_adjacent;
    float offset;
  };

  // Such blocks only predict further tokens.
  bool is_after_last_layer(const GgufFamily& family, const std::string& name) const {
    if (!name.starts_with("blk.")) return false;
    const std::int64_t block = std::strtoll(name.c_str() + 4, nullptr, 10);
    return block >= config_.at("num_hidden_layers").get<std::int64_t>() &&
           block < file_.integer(std::string(family.architecture) + ".block_count", 1, INT32_MAX);
  }

  void add_origin(const GgufFamily& family, const TensorInfo& stored) {
    const auto translated = translate_name(family, stored.name);
    if (!translated) {
      fail(ErrorKind::kUnsupported, "{} has the tensor {}, which is not supported in a {} model", file_.path(),
           quote(stored.name), family.architecture);
    }
    const std::size_t rank = stored.shape.size();
    if (translated->pairs_are_adjacent && (rank < 1 || rank > 2 || stored.shape[0] % head_dim_ != 0)) {
      fail(ErrorKind::kBadFile, "{} is corrupt: the tensor {} does not hold whole heads of {} values", file_.path(),
           quote(stored.name), head_dim_);
    }
    origins_[translated->name] = {stored.name, translated->pairs_are_adjacent, translated->offset};
  }

  // In the file, the first half of each head is at its even positions, and the second half at its odd ones.
  std::int64_t stored_position(std::int64_t position) const {
    const std::int64_t in_head = position % head_dim_, half = head_dim_ / 2;
    return position - in_head + in_head % half * 2 + in_head / half;
  }

  GgufFile file_;
  TensorStore store_;
  Json config_;
  Json generation_config_;
  Json side_files_ = Json::object();
  std::int64_t head_dim_;
  std::map<std::string, Origin> origins_;
  std::vector<TensorInfo> tensors_;
};

}  // namespace

std::unique_ptr<Source> open_gguf(const Path& path) {
  auto stored = std::make_unique<GgufSource>(path);
  const auto restore = stored->family().restore;
  if (restore == nullptr) return stored;
  auto restored = std::make_unique<DerivedSource>(std::move(stored));
  restore(*restored);
  return restored;
}

}  // namespace nopal::source
