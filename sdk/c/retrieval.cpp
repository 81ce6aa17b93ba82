// Embeddings and indexes in the C API.
#include "sdk/c/retrieval.h"

#include <nopal/retrieval.h>

#include "engine/search/embed.h"
#include "engine/search/rerank.h"
#include "sdk/c/boundary.h"
#include "sdk/c/exclusive.h"
#include "sdk/c/figures.h"
#include "sdk/c/handles.h"
#include "sdk/c/pcm.h"
#include "sdk/c/pixels.h"
#include "sdk/c/request_log.h"

struct nopal_index {
  std::shared_ptr<nopal::engine::Index> object;
};

namespace nopal::sdk {
namespace {

using engine::Index;

std::string read_date(const JsonFields& fields, const char* key) {
  std::string date = fields.string(key, "");
  if (!date.empty() && !retrieval::is_date(date)) fields.reject(key, "a date such as 2027-01-31");
  return date;
}

template <class Work>
nopal_status use(nopal_index* index, nopal_result** result, const Work& work) {
  return respond(result, [&] {
    const auto self = share(index);
    const Exclusive exclusive(self->busy);
    CallContext call(self->runtime());
    return work(*self, call);
  });
}

Json describe(const retrieval::Changes& changes) {
  return {{"updated", changes.updated},
          {"removed", changes.removed},
          {"skipped", changes.skipped},
          {"embedded_chunks", changes.embedded},
          {"total_chunks", changes.chunks}};
}

// `read` gets each item of the list, and its name for errors, such as "image 2".
template <class Item>
std::vector<Item> read_each(const JsonFields& fields, const char* key, const char* noun,
                            Item (*read)(const Json&, const std::string&)) {
  if (!fields.at(key).is_array()) fields.reject(key, "a list");
  std::vector<Item> items;
  for (const Json& item : fields.at(key)) items.push_back(read(item, fmt::format("{} {}", noun, items.size() + 1)));
  return items;
}

retrieval::NamedText read_document(const Json& document, const std::string& name) {
  const JsonFields fields(document, name, ErrorKind::kInvalidArgument);
  fields.reject_unknown({"source", "text", "date"});
  if (fields.string("source").empty()) fields.reject("source", "a name");
  return {fields.string("source"), fields.string("text"), read_date(fields, "date")};
}

retrieval::Signals read_signals(const JsonFields& fields) {
  const std::string name = fields.string("signals", "both");
  if (name == "vectors") return retrieval::Signals::kVectors;
  if (name == "words") return retrieval::Signals::kWords;
  if (name != "both") fields.reject("signals", "both, vectors or words");
  return retrieval::Signals::kBoth;
}

std::string read_reranker(const JsonFields& fields) {
  const Json* value = fields.find("rerank");
  if (value == nullptr || *value == false) return "";
  if (*value == true) return NOPAL_DEFAULT_RERANKING_MODEL;
  if (!value->is_string() || fields.string("rerank").empty()) fields.reject("rerank", "true, false or a model's name");
  return fields.string("rerank");
}

engine::SearchOptions read_search_options(const JsonFields& fields) {
  // An app that has filtered a list down to nothing must not get every document.
  if (fields.find("sources") != nullptr && fields.strings("sources").empty()) {
    fields.reject("sources", "at least one name or pattern");
  }
  return {static_cast<std::size_t>(fields.integer("top", 1, 10'000, 5)),
          read_signals(fields),
          {fields.strings("sources"), read_date(fields, "since"), read_date(fields, "until")},
          read_reranker(fields)};
}

std::vector<std::string> read_list(const JsonFields& fields, const char* key) {
  if (!fields.at(key).is_array()) fields.reject(key, "a list of strings");
  return fields.strings(key);
}

vision::ImageFile read_path_or_pixels(const Json& image, const std::string& name) {
  if (image.is_string()) return {image.get<std::string>(), {}};
  return read_pixels({image, name, ErrorKind::kInvalidArgument}, name);
}

engine::Recording read_path_or_pcm(const Json& recording, const std::string& name) {
  if (recording.is_string()) return {recording.get<std::string>(), {}};
  return {name, read_pcm_samples(recording, name)};
}

engine::EmbeddingResult embed_any(engine::Model& model, const JsonFields& fields,
                                  const engine::EmbeddingListener& on_rows, CallContext& call) {
  const auto has = [&](const char* key) { return fields.find(key) != nullptr; };
  if (std::ranges::count_if(std::array{"texts", "images", "audio"}, has) > 1) {
    fail(ErrorKind::kInvalidArgument, R"(give only one of "texts", "images" and "audio")");
  }
  if (has("images")) {
    return engine::embed_images(model, read_each(fields, "images", "image", read_path_or_pixels), on_rows, call);
  }
  if (has("audio")) {
    return engine::embed_recordings(model, read_each(fields, "audio", "recording", read_path_or_pcm), on_rows, call);
  }
  return engine::embed(model, {read_list(fields, "texts"), fields.boolean("truncate", false)}, on_rows, call);
}

}  // namespace

engine::RagOptions read_rag_options(const Json& options) {
  const JsonFields fields(options, R"("rag")", ErrorKind::kInvalidArgument);
  fields.reject_unknown(
      {"index", "path", "model", "encoding", "top", "sources", "since", "until", "rerank", "always", "background"});
  engine::RagOptions rag{.index = fields.string("index", ""),
                         .search = read_search_options(fields),
                         .background = fields.boolean("background", false),
                         .always = fields.boolean("always", false)};
  if (rag.index.empty()) {
    rag.path = fields.string("path");
    rag.model = fields.string("model", NOPAL_DEFAULT_EMBEDDING_MODEL);
    rag.encoding = fields.string("encoding", "");
    return rag;
  }
  for (const char* key : {"path", "model", "encoding"}) {
    if (fields.find(key) != nullptr) fields.reject(key, R"(left out, since the "index" has its own)");
  }
  return rag;
}

Json describe_passage(const engine::Passage& passage) {
  using enum retrieval::Unit;
  const auto in = [&](retrieval::Unit unit) {
    return passage.location.unit == unit ? Json(passage.location.first) : Json();
  };
  return {{"source", passage.source},
          {"score", rounded(passage.score, 4)},
          {"heading", passage.heading},
          {"content", passage.content},
          {"location", passage.location.text()},
          {"page", in(kPage)},
          {"row", in(kRow)},
          {"seconds", in(kSecond)},
          {"date", null_if_empty(passage.date)}};
}

}  // namespace nopal::sdk

using namespace nopal;
using namespace nopal::sdk;

nopal_status nopal_embed(nopal_model* model, const char* request, nopal_embeddings_callback on_embeddings, void* user,
                         nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(model);
    CallContext call(self->runtime());
    const Request fields(request, "the request", {"texts", "images", "audio", "truncate"});
    const auto pass_rows = [&](std::span<const float> rows, std::size_t width) {
      return on_embeddings == nullptr || on_embeddings(user, rows.data(), rows.size() / width, width) == 0;
    };
    return logged(*self, "embedding", [&] {
      const engine::EmbeddingResult made = embed_any(*self, *fields, pass_rows, call);
      return Json{{"width", made.width},
                  {"tokens", made.tokens},
                  {"truncated", made.truncated},
                  {"total_time_ms", rounded(made.seconds * 1e3, 3)},
                  {"backends", made.backends}};
    });
  });
}

nopal_status nopal_rerank(nopal_model* model, const char* request, nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(model);
    CallContext call(self->runtime());
    const Request fields(request, "the request", {"query", "texts"});
    return logged(*self, "reranking", [&] {
      const engine::RerankingResult made =
          engine::rerank(*self, fields->string("query"), read_list(*fields, "texts"), call);
      return Json{{"scores", made.scores},
                  {"tokens", made.tokens},
                  {"total_time_ms", rounded(made.seconds * 1e3, 3)},
                  {"backends", made.backends}};
    });
  });
}

nopal_status nopal_index_open(nopal_model* model, const char* options, nopal_index** index) {
  return create(index, [&] {
    const auto self = share(model);
    CallContext call(self->runtime());
    const Request fields(options, "the index's options", {"path", "file", "encoding", "name", "configured"});
    if (fields->find("configured") != nullptr) {
      const Request alone(options, R"(the index's options, with "configured",)", {"configured"});
      return engine::open_configured_index(self, fields->string("configured"), call);
    }
    const Path path = fields->string("path", ""), file = fields->string("file", "");
    if (path.empty() && file.empty()) fail(ErrorKind::kInvalidArgument, R"(an index needs a "path" or a "file")");
    const std::string name = fields->string("name", "");
    auto opened = std::make_shared<Index>(self, path, file, fields->string("encoding", ""), call);
    if (!name.empty()) self->runtime().indexes.add(name, opened);
    return opened;
  });
}

void nopal_index_free(nopal_index* index) { delete index; }

nopal_status nopal_index_sync(nopal_index* index, const char* request, nopal_result** result) {
  return use(index, result, [&](Index& self, CallContext& call) {
    require_empty(request, "the request");
    return describe(self.sync(call));
  });
}

nopal_status nopal_index_add(nopal_index* index, const char* request, nopal_result** result) {
  return use(index, result, [&](Index& self, CallContext& call) {
    const Request fields(request, "the request", {"documents"});
    return describe(self.add(read_each(*fields, "documents", "document", read_document), call));
  });
}

nopal_status nopal_index_delete(nopal_index* index, const char* request, nopal_result** result) {
  return use(index, result, [&](Index& self, CallContext& call) {
    const Request fields(request, "the request", {"sources"});
    return describe(self.contents().remove(read_list(*fields, "sources"), call));
  });
}

nopal_status nopal_index_query(nopal_index* index, const char* request, nopal_result** result) {
  return use(index, result, [&](Index& self, CallContext& call) {
    const Stopwatch time;
    const Request fields(request, "the request", {"query", "top", "signals", "sources", "since", "until", "rerank"});
    Json chunks = Json::array();
    for (const engine::Passage& passage : self.query(fields->string("query"), read_search_options(*fields), call)) {
      chunks.push_back(describe_passage(passage));
    }
    return Json{{"chunks", chunks}, {"total_time_ms", rounded(time.seconds() * 1e3, 3)}};
  });
}
