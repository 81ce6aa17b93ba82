// Embedding models in GGUF files, in the terms of transformers and sentence-transformers.
#pragma once

#include "support/json_fwd.h"

namespace nopal::source {

class GgufOptions;
class TensorStore;

// All of BERT's config.json, which shares no key with a decoder's.
void read_bert_options(GgufOptions& options, const TensorStore& store, Json& config);
void read_gemma_embedding_options(GgufOptions& options, const TensorStore& store, Json& config);

// modules.json and the modules' own files, by their names. A Dense module's tensors have its folder before their names.
Json sentence_transformers_files(GgufOptions& options, const TensorStore& store);

}  // namespace nopal::source
