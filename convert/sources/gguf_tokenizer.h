// A GGUF file's vocabulary in Hugging Face's terms.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/json_fwd.h"

namespace nopal::source {

class GgufFile;

// Fails, naming the tokenizer, unless it is a supported kind of BPE, or for BERT its WordPiece.
void check_gguf_tokenizer(const GgufFile& file, bool is_bert);

std::string gguf_tokenizer_json(const GgufFile& file);
// {"bos_token": "...", ...}
Json gguf_special_tokens(const GgufFile& file);
// "bos_token_id", and as "eos_token_id" every token that ends an answer.
Json gguf_token_ids(const GgufFile& file);
// Those that an answer must not have.
std::vector<std::int64_t> gguf_suppressed_tokens(const GgufFile& file);

}  // namespace nopal::source
