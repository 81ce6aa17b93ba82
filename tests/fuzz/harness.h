// Each harness feeds one input to one parser, and to what uses its result. It may end in an Error and in nothing else.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "support/error.h"
#include "support/file.h"
#include "support/json_fwd.h"

namespace nopal::fuzz {

void cact(std::string_view input);
void events(std::string_view input);
void gguf(std::string_view input);
void jinja(std::string_view input);
void media(std::string_view input);
void reply(std::string_view input);
void request(std::string_view input);
void safetensors(std::string_view input);
void schema(std::string_view input);
void stored(std::string_view input);
void tokenizer(std::string_view input);

// Between the parts of an input.
constexpr std::string_view kDivider = "\n====\n";
// Takes the first part off. Empty once there are no more.
std::string_view take_part(std::string_view& input);

// `edits` is a list of pairs: the index of a 32-bit word, which counts from the end if it is negative, and a value.
void overwrite_words(std::span<std::byte> bytes, const Json& edits);

// This process's own, and empty again after each call.
const Path& empty_folder();
void write_file(const Path& path, std::string_view contents);

// Aborts, which is how a fuzzer learns of a fault.
void require(bool holds, std::string_view property);

// Returns the message of the Error, if there is one.
template <class Work>
std::string attempt(const Work& work) {
  try {
    work();
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace nopal::fuzz
