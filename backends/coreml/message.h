// A protobuf message, as it is written. Core ML's need only numbers and fields with a length.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "backends/coreml/api.h"

namespace nopal::coreml {

class Message {
 public:
  Message() = default;
  template <class Content>
  Message(unsigned field, const Content& content) {
    add(field, content);
  }

  const std::string& bytes() const { return bytes_; }

  Message& add(unsigned field, std::uint64_t number) { return varint(field << 3).varint(number); }
  Message& add(unsigned field, const Message& message) { return add(field, message.bytes_); }
  Message& add(unsigned field, std::string_view bytes) {
    varint(field << 3 | 2).varint(bytes.size()).bytes_ += bytes;
    return *this;
  }

  template <class Numbers>
  Message& add_packed(unsigned field, const Numbers& numbers) {
    Message packed;
    for (const std::uint64_t number : numbers) packed.varint(number);
    return add(field, packed);
  }

  // To a map.
  Message& add_entry(unsigned field, std::string_view key, const Message& value) {
    return add(field, Message(api::field::entry::kKey, key).add(api::field::entry::kValue, value));
  }

 private:
  Message& varint(std::uint64_t number) {
    for (; number >= 0x80; number >>= 7) bytes_ += static_cast<char>(number | 0x80);
    bytes_ += static_cast<char>(number);
    return *this;
  }

  std::string bytes_;
};

}  // namespace nopal::coreml
