// Turns texts, images and recordings into embeddings.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/model.h"
#include "media/image/image.h"

namespace nopal::embedding {
class Model;
}

namespace nopal::engine {

// The memory that one call of an embedder or a reranker works in.
std::uint64_t embedding_bytes(const embedding::Model& model);

struct EmbeddingRequest {
  std::vector<std::string> texts;
  bool truncate = false;  // without it, a text that is longer than the model reads is a kTooLong error
};

struct EmbeddingResult {
  std::size_t width;
  std::size_t tokens;
  std::size_t truncated;  // the number of texts that lost their ends
  double seconds;
  std::vector<std::string> backends;
};

// Gets the next rows, in the order of the texts. False cancels the call.
using EmbeddingListener = std::function<bool(std::span<const float> rows, std::size_t width)>;

EmbeddingResult embed(Model& model, const EmbeddingRequest& request, const EmbeddingListener& on_rows,
                      CallContext& call);

struct Recording {
  std::string name;                           // its path, unless it has samples
  std::optional<std::vector<float>> samples;  // mono, at the models' rate
};

// The mean of the encoder's rows for each file, at unit length. `tokens` counts those rows. An image that has no
// bytes is read from the path that is its name.
EmbeddingResult embed_images(Model& model, std::span<const vision::ImageFile> files, const EmbeddingListener& on_rows,
                             CallContext& call);
EmbeddingResult embed_recordings(Model& model, std::span<const Recording> recordings, const EmbeddingListener& on_rows,
                                 CallContext& call);

}  // namespace nopal::engine
