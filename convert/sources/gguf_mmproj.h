// llama.cpp keeps a model's encoders in a second file, which its converter names mmproj-NAME.gguf.
#pragma once

#include "convert/sources/source.h"

namespace nopal::source {

// If `path` is a Gemma 4 with such a file beside it, the whole model. Otherwise `language`, which was read from `path`.
std::unique_ptr<Source> with_mmproj(std::unique_ptr<Source> language, const Path& path);

// Whether such a file would let this GGUF model see. False for one that cannot be read.
bool reads_mmproj(const Path& path);

}  // namespace nopal::source
