// How models and their files are named.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nopal::hub {

// owner/repo[@revision][:file]
struct HubId {
  std::string repo;
  std::string revision;  // a branch, a tag or a commit; empty for main
  std::string file;      // a path inside the repository, a quantization such as Q4_K_M, or empty for the whole model

  // Nothing for text that can only have meant a path. Every part of a split file gives the id of the first.
  static std::optional<HubId> parse(std::string_view text);
  std::string repo_at_revision() const { return revision.empty() ? repo : repo + '@' + revision; }
  std::string name() const { return file.empty() ? repo_at_revision() : repo_at_revision() + ':' + file; }
  bool names_quantization() const;
};

// Whether this is the first part of a language model's GGUF file with that quantization, such as x-Q4_K_M.gguf.
bool has_quantization(const std::string& path, std::string_view quantization);
// A projector is a GGUF file of a model's encoders, which is published beside it under much the same name.
bool is_projector(const std::string& path);
// The file name under which a conversion looks for the projector of the GGUF file with this one.
std::string projector_name(const std::string& file_name);
// Relative, printable, and unable to climb out of the folder that it is joined to.
bool is_safe_path(std::string_view path);
// Whether the name is that of a whole model in one file: GGUF or .cact.
bool is_model_file(std::string_view path);
// Every part of `x-00002-of-00003.gguf`, in order. Any other file is its own only part.
std::vector<std::string> split_parts(const std::string& path);

}  // namespace nopal::hub
