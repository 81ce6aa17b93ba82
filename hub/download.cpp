#include "hub/download.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "hub/folders.h"
#include "hub/repository.h"
#include "support/json.h"
#include "support/strings.h"

namespace nopal::hub {
namespace {

constexpr const char* kConfig = "config.json";
constexpr const char* kModules = "modules.json";
constexpr const char* kAdapterConfig = "adapter_config.json";
constexpr const char* kIndexSuffix = ".index.json";
// Of each of these lists, the first that is there will do.
constexpr const char* kWeights[] = {"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
                                    "pytorch_model.bin.index.json"};
constexpr const char* kAdapterWeights[] = {"adapter_model.safetensors", "adapter_model.bin"};
// Only a tokenizer without a tokenizer.json needs these.
constexpr const char* kVocabularyFiles[] = {"tokenizer.model", "vocab.json", "merges.txt", "vocab.txt"};
constexpr const char* kOptionalFiles[] = {
    "generation_config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
    "chat_template.jinja", "README.md",
    // Speech and vision
    "preprocessor_config.json", "processor_config.json", "chat_template.json",
    // Sentence embeddings
    kModules, "sentence_bert_config.json", "config_sentence_transformers.json", "1_Pooling/config.json"};

using ConfigCheck = decltype(Importer::check_config);
using Names = std::vector<std::string>;

// The end of an error message, if the repository has models that are single files.
std::string suggest_files(const Repository& repository) {
  constexpr std::size_t kMaxShown = 24;
  std::vector<std::string_view> names;
  for (const auto& [path, file] : repository.files()) {
    if (is_model_file(path) && names.size() <= kMaxShown && split_parts(path).front() == path) names.push_back(path);
  }
  if (names.empty()) return {};
  if (names.size() > kMaxShown) names.back() = "and more";
  return fmt::format("; name one of its files as {}:FILE, from {}", repository.name(), fmt::join(names, ", "));
}

const RemoteFile& require(const Repository& repository, const std::string& path) {
  const auto found = repository.files().find(path);
  if (found != repository.files().end()) return found->second;
  fail(ErrorKind::kNotFound, "{} has no file {}{}{}", repository.name(), path, repository.absence_note(),
       suggest_files(repository));
}

Json fetch_json(Repository& repository, const std::string& name, const Path& folder, Reporter& reporter) {
  constexpr std::uint64_t kMaxBytes = 64 << 20;
  const RemoteFile& file = require(repository, name);
  const std::string what = fmt::format("{} of {}", name, repository.name());
  if (file.size > kMaxBytes) fail(ErrorKind::kBadFile, "{} is larger than {} MiB", what, kMaxBytes >> 20);
  repository.fetch(file, folder / name, [&](std::uint64_t) { reporter.progress(kLookingUp, 0, 1); });
  return parse_json(read_file(folder / name), what);
}

// Empty if it has none of them.
std::string first_present(const Repository& repository, std::span<const char* const> names,
                          const std::string& folder = "") {
  for (const char* name : names) {
    if (repository.files().contains(folder + name)) return folder + name;
  }
  return {};
}

void add_shards(const Json& index, const std::string& what, const std::string& extension, Names& names) {
  const JsonFields fields(index, what);
  const Json& weight_map = fields.at("weight_map");
  if (!weight_map.is_object() || weight_map.empty()) fields.reject("weight_map", "an object that names shards");
  std::set<std::string> shards;
  for (const Json& shard : weight_map) {
    const std::string name = shard.is_string() ? shard.get<std::string>() : "";
    if (!is_safe_path(name) || name.find('/') != std::string::npos || !name.ends_with(extension)) {
      fail(ErrorKind::kBadFile, "{} names {:.80}, which is not a {} file beside it", what, dump_json(shard),
           extension.substr(1));
    }
    shards.insert(name);
  }
  names.insert(names.end(), shards.begin(), shards.end());
}

// Each of sentence-transformers' Dense modules has a folder of its own.
void add_dense_modules(const Repository& repository, Names& names) {
  for (const auto& [path, file] : repository.files()) {
    if (!path.ends_with("_Dense/config.json") || std::ranges::count(path, '/') != 1) continue;
    names.push_back(path);
    const std::string weights = first_present(repository, kWeights, path.substr(0, path.find('/') + 1));
    if (!weights.empty()) names.push_back(weights);
  }
}

// transformers applies an adapter to the model that it names. If that is another, the weights here are the merged ones.
void add_adapter(Repository& repository, const HubId& id, const Path& folder, Reporter& reporter, Names& names) {
  const std::string weights = first_present(repository, kAdapterWeights);
  if (weights.empty() || !repository.files().contains(kAdapterConfig)) return;
  const Json config = fetch_json(repository, kAdapterConfig, folder, reporter);
  const std::string base = JsonFields(config, kAdapterConfig).string("base_model_name_or_path", "");
  if (ascii_lower(base) == ascii_lower(id.repo)) {
    names.insert(names.end(), {kAdapterConfig, weights});
  } else {
    reporter.warn(fmt::format(
        "{} also has an adapter for {:.100}; it is left out, since the weights beside it should have it merged",
        repository.name(), dump_json(base)));
  }
}

[[noreturn]] void fail_without_weights(const Repository& repository) {
  std::string advice = suggest_files(repository);
  if (repository.files().contains(kAdapterConfig)) advice = "; it is an adapter, so convert its base model with --lora";
  if (advice.empty()) advice = "; choose a repository with safetensors or GGUF weights";
  fail(ErrorKind::kUnsupported, "{} has no {}{}{}", repository.name(), kWeights[0], repository.absence_note(), advice);
}

// Fetches the configuration and the index of shards on the way, so that a model is refused before its weights come.
Names choose_files(Repository& repository, const HubId& id, Contents contents, const Path& folder,
                   const ConfigCheck& check_config, Reporter& reporter) {
  const auto has = [&](const char* name) { return repository.files().contains(name); };
  const std::string weights = first_present(repository, kWeights);
  if (weights.empty() && (contents == Contents::kEverything || !has(kConfig) || !has("tokenizer.json")))
    fail_without_weights(repository);
  const Json config = fetch_json(repository, kConfig, folder, reporter);
  try {
    if (check_config) check_config(config);
  } catch (...) {
    delete_tree(folder);  // there is no point in continuing it later
    throw;
  }

  Names names{kConfig};
  std::ranges::copy_if(kOptionalFiles, std::back_inserter(names), has);
  if (!has("tokenizer.json")) std::ranges::copy_if(kVocabularyFiles, std::back_inserter(names), has);
  if (has(kModules)) add_dense_modules(repository, names);
  if (contents == Contents::kWithoutWeights) return names;
  add_adapter(repository, id, folder, reporter, names);
  names.push_back(weights);
  if (weights.ends_with(kIndexSuffix)) {
    add_shards(fetch_json(repository, weights, folder, reporter), fmt::format("{} of {}", weights, repository.name()),
               Path(weights).stem().stem().extension(), names);
  }
  return names;
}

std::string choose_quantization(const Repository& repository, const std::string& quantization) {
  Names matches;
  for (const auto& [path, file] : repository.files()) {
    if (has_quantization(path, quantization)) matches.push_back(path);
  }
  if (matches.size() == 1) return matches[0];
  fail(matches.empty() ? ErrorKind::kNotFound : ErrorKind::kInvalidArgument, "{} has {} for {}{}{}", repository.name(),
       matches.empty() ? "no GGUF file" : "several files", quantization,
       matches.empty() ? repository.absence_note() : "", suggest_files(repository));
}

Names list_files(Repository& repository, const HubId& id, Contents contents, const Path& folder,
                 const ConfigCheck& check_config, Reporter& reporter) {
  if (id.file.empty()) return choose_files(repository, id, contents, folder, check_config, reporter);
  return split_parts(id.names_quantization() ? choose_quantization(repository, id.file) : id.file);
}

// The most precise of the usual kinds. Empty if there is none, or if it is unclear which belongs to the model.
std::string choose_projector(const Repository& repository, Reporter& reporter) {
  Names all;
  for (const auto& [path, file] : repository.files()) {
    if (is_projector(path)) all.push_back(path);
  }
  for (const char* kind : {"bf16", "f16", "f32", ""}) {
    Names matches;
    std::ranges::copy_if(all, std::back_inserter(matches),
                         [&](const std::string& path) { return ascii_lower(path).find(kind) != std::string::npos; });
    if (matches.size() == 1) return matches[0];
    if (!matches.empty()) break;
  }
  if (!all.empty()) {
    reporter.warn(fmt::format("{} has several mmproj files of one precision, so the model comes without its encoders",
                              repository.name()));
  }
  return {};
}

void require_space(const Path& folder, const HubId& id, double total) {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(folder, error);
  const double needed = total - static_cast<double>(bytes_under(folder));
  const auto available = static_cast<double>(space.available);
  // Some network file systems report no size at all.
  if (error || space.capacity == 0 || needed <= available) return;
  fail(ErrorKind::kIo, "{} needs {:.0f} MB, but the disk has {:.0f} MB free; free some space, or set NOPAL_HOME",
       id.name(), needed / 1e6, available / 1e6);
}

// By their names in the repository, where they go.
using Targets = std::vector<std::pair<std::string, Path>>;

// `kept` bytes of the folder are other files, which are complete.
void fetch_all(Repository& repository, const HubId& id, const Targets& targets, const Path& folder, double kept,
               Reporter& reporter) {
  double total = kept, cached = 0, done = kept;
  for (const auto& [name, path] : targets) {
    const RemoteFile& file = require(repository, name);
    total += static_cast<double>(file.size);
    if (!file.cached.empty()) cached += static_cast<double>(file.size);
  }
  require_space(folder, id, total - cached);
  for (const auto& [name, path] : targets) {
    const RemoteFile& file = require(repository, name);
    make_folders(path.parent_path());
    repository.fetch(file, path, [&](std::uint64_t bytes) {
      reporter.progress(kDownloading, done + static_cast<double>(bytes), total);
    });
    done += static_cast<double>(file.size);
  }
  reporter.progress(kDownloading, total, total);
}

}  // namespace

void download(const HubId& id, Contents contents, const Path& folder, const Importer& importer, Reporter& reporter) {
  Repository repository(id, reporter);
  make_folders(folder);
  Targets targets;
  double bytes = 0;
  for (const std::string& name : list_files(repository, id, contents, folder, importer.check_config, reporter)) {
    bytes += static_cast<double>(require(repository, name).size);
    targets.emplace_back(name, folder / (id.file.empty() ? Path(name) : Path(name).filename()));
  }
  const Path first = targets[0].second, projector = folder / projector_name(first.filename());
  // An earlier attempt may have been at another commit.
  for (const Path& path : children(folder)) {
    if (path != projector && std::ranges::count(targets, path, &Targets::value_type::second) == 0) delete_tree(path);
  }
  fetch_all(repository, id, targets, folder, 0, reporter);

  // Only the file itself tells whether a projector is of use, and one may be as large as the model.
  const bool is_of_use = first.extension() == ".gguf" && importer.reads_projector && importer.reads_projector(first);
  const std::string name = is_of_use ? choose_projector(repository, reporter) : "";
  if (name.empty()) return delete_tree(projector);
  fetch_all(repository, id, {{name, projector}}, folder, bytes, reporter);
}

std::uint64_t download_size(const HubId& id, Reporter& reporter) {
  Repository repository(id, reporter);
  const ScratchFolder folder;
  std::uint64_t bytes = 0;
  for (const std::string& name : list_files(repository, id, Contents::kEverything, folder.path(), {}, reporter)) {
    bytes += require(repository, name).size;
  }
  return bytes;
}

}  // namespace nopal::hub
