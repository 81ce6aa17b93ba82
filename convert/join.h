#pragma once

#include <string>

#include "models/cact/reader.h"

namespace nopal::convert {

// An empty blob is left out.
void copy_with_blob(const cact::Reader& model, const std::string& name, std::string_view blob, File& output);

// Merges two files into one. Where their metadata differ, the language model's is used.
void join(const cact::Reader& language, const cact::Reader& encoder, const std::string& family, File& output);

}  // namespace nopal::convert
