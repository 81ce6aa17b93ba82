#include "engine/search/index.h"

#include "engine/prepare.h"
#include "engine/search/embed.h"
#include "engine/search/rerank.h"
#include "engine/store.h"
#include "hub/indexes.h"
#include "models/embedding/runner.h"
#include "support/encoding.h"

namespace nopal::engine {
namespace {

namespace fs = std::filesystem;

// A cross-encoder reads each candidate whole, so its time grows with this.
constexpr std::size_t kMinRerankedCandidates = 20;

class ModelEmbedder : public retrieval::Embedder {
 public:
  explicit ModelEmbedder(Model& model)
      : identity_(fmt::format("{:016x}", model.reader().header().directory_checksum)),
        owner_(model),
        model_(model.placed<embedding::Model>()) {}

  std::string identity() const override { return identity_; }
  std::size_t width() const override { return model_.head().width(); }
  std::size_t most_tokens() const override {
    return model_.room() - std::min(count_tokens(model_.usage().passage_prompt), model_.room() / 2);
  }
  std::size_t count_tokens(std::string_view text) const override { return model_.tokenize(text).size(); }

  std::vector<float> embed_passages(std::span<const std::string> passages) override {
    return embed(passages, model_.usage().passage_prompt);
  }
  std::vector<float> embed_query(const std::string& query) override {
    return embed({&query, 1}, model_.usage().query_prompt);
  }

 private:
  // Between calls it holds no memory, so an idle index costs next to nothing.
  std::vector<float> embed(std::span<const std::string> texts, const std::string& prompt) {
    CallContext call(owner_.runtime());
    const Admission admission(owner_, embedding_bytes(model_), call);
    return embedding::Runner(model_).embed(texts, prompt);
  }

  std::string identity_;
  Model& owner_;
  const embedding::Model& model_;
};

// An earlier release kept one index for the documents, whatever the embedder. It stays with the one that made it.
Path index_in_home(const Path& home, const Path& documents, const std::string& embedder) {
  const Path earlier = hub::index_of(home, documents);
  try {
    if (path_exists(earlier) && retrieval::Store(earlier).model() == embedder)
      return hub::prepare_index(home, documents, "");
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUnsupported) throw;
  }
  return hub::prepare_index(home, documents, embedder);
}

}  // namespace

Path require_documents(const Path& path) {
  std::error_code error;
  Path canonical = fs::canonical(path, error);
  if (error) fail(ErrorKind::kNotFound, "cannot find the documents \"{}\": {}", path.string(), error.message());
  return canonical;
}

std::shared_ptr<Index> open_configured_index(std::shared_ptr<Model> model, const std::string& name,
                                             Reporter& reporter) {
  const Runtime& runtime = model->runtime();
  if (!runtime.settings.indexes.contains(name))
    fail(ErrorKind::kNotFound, "the configuration has no [indexes.{:.80}]", name);
  const IndexSettings& settings = runtime.settings.indexes.at(name);
  if (settings_of(runtime, settings.model).source != model->settings().source) {
    fail(ErrorKind::kInvalidArgument, "the index {} must be opened with its own model, {}", name, settings.model);
  }
  return std::make_shared<Index>(std::move(model), settings.path, configured_index_file(runtime, name),
                                 settings.encoding, reporter);
}

Index::Index(std::shared_ptr<Model> model, const Path& path, const Path& file, std::string encoding, Reporter& reporter)
    : model_(std::move(model)),
      path_(path),
      root_(path.empty() ? path : fs::absolute(path)),
      encoding_(std::move(encoding)),
      has_own_file_(!file.empty()),
      embedder_(std::make_unique<ModelEmbedder>(*model_)) {
  require_known_encoding(encoding_);
  const Path kept = fs::absolute(
      has_own_file_ ? file : index_in_home(runtime().home, require_documents(path), embedder_->identity()));
  try {
    contents_ = std::make_unique<retrieval::Index>(kept, *embedder_, reporter);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadFile || has_own_file_) throw;
    // What is under the home can be made again.
    reporter.warn(fmt::format("the index of {} was damaged, so it is made again", path.string()));
    std::error_code ignored;
    for (const char* end : {"-wal", "-shm", ""}) fs::remove(kept.string() + end, ignored);
    contents_ = std::make_unique<retrieval::Index>(kept, *embedder_, reporter);
  }
}

retrieval::Index& Index::contents() {
  model_->require_intact();
  return *contents_;
}

retrieval::Changes Index::add(std::span<const retrieval::NamedText> documents, Reporter& reporter) {
  if (!has_own_file_) {
    fail(ErrorKind::kInvalidArgument,
         "this index is only a cache, which could lose them; to add documents, open it with a \"file\"");
  }
  return contents().add(documents, reporter);
}

retrieval::Changes Index::sync(Reporter& reporter) {
  if (path_.empty()) fail(ErrorKind::kInvalidArgument, "this index follows no documents; open it with a \"path\"");
  if (contents().is_read_only() && contents().is_embedded()) {
    // An index of the configuration was prepared for a read-only device, so that is no news.
    const bool is_prepared = contents().file().parent_path() == std::filesystem::absolute(runtime().home / "prepared");
    if (!is_prepared && !std::exchange(has_warned_, true))
      reporter.warn(
          fmt::format("the index of {} is read-only, so changes to the documents are not seen", path_.string()));
    return {.chunks = contents().chunks()};
  }
  return contents().sync(root_, encoding_, {runtime().home}, reporter);
}

std::vector<Passage> Index::query(const std::string& text, const SearchOptions& options, Reporter& reporter,
                                  bool only_relevant) {
  if (std::exchange(is_first_query_, false) && path_exists(root_) && !contents().is_read_only() &&
      contents().has_outdated_files())
    sync(reporter);
  const Path base = retrieval::base_of(root_) == root_ ? path_ : path_.parent_path();
  // A source may be named as results name it, which is with the folder.
  retrieval::Filter filter = options.filter;
  for (const std::string& source : options.filter.sources) {
    const std::string inside = Path(source).lexically_normal().lexically_relative(base.lexically_normal()).string();
    if (!inside.empty()) filter.sources.push_back(inside == "." ? "*" : inside);
  }

  const bool reranks = !options.reranker.empty();
  const std::size_t count = reranks ? std::max(kMinRerankedCandidates, options.top) : options.top;
  std::vector<Passage> passages;
  std::vector<std::string> texts;
  for (const auto& [source, chunk, score, is_relevant] :
       contents().query(text, count, options.signals, reporter, filter, only_relevant)) {
    if (!is_relevant) continue;
    passages.push_back({source.is_file ? (base / source.name).string() : source.name, score, chunk.heading,
                        chunk.content, chunk.location, source.date, source.is_file});
    if (reranks) texts.push_back(chunk.passage());
  }
  if (texts.empty()) return passages;

  const std::vector<double> scores = rerank(reranker(options.reranker, reporter), text, texts, reporter).scores;
  for (std::size_t i = 0; i < scores.size(); ++i) passages[i].score = scores[i];
  std::ranges::stable_sort(passages, std::greater(), &Passage::score);
  passages.resize(std::min(passages.size(), options.top));
  return passages;
}

Model& Index::reranker(const std::string& name, Reporter& reporter) {
  if (name != reranker_name_) {
    reranker_ = share_model(model_->shared_runtime(), name, reporter);
    reranker_name_ = name;
  }
  return *reranker_;
}

}  // namespace nopal::engine
