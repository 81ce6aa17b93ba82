#include "convert/sources/source.h"

#include <algorithm>

#include "convert/sources/folder_source.h"
#include "convert/sources/gguf_mmproj.h"
#include "convert/sources/gguf_source.h"
#include "convert/sources/input.h"
#include "support/json.h"

namespace nopal::source {

Json Source::side_file(const std::string& /*name*/) const { return nullptr; }

Json Source::added_tokens() const { return Json::array(); }

const TensorInfo* Source::find_tensor(std::string_view name) const {
  const auto found = std::ranges::lower_bound(tensors(), name, {}, &TensorInfo::name);
  return found != tensors().end() && found->name == name ? &*found : nullptr;
}

std::unique_ptr<Source> open_source(const Path& folder_or_gguf_file, bool needs_weights) {
  const Path& path = folder_or_gguf_file;
  std::error_code ignored;  // opening the path reports it
  if (!std::filesystem::is_directory(path, ignored)) return with_mmproj(open_gguf(path), path);
  std::unique_ptr<Source> model = open_folder(path, needs_weights);
  return is_present(path / "adapter_config.json") ? with_lora(std::move(model), path) : std::move(model);
}

}  // namespace nopal::source
