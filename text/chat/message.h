// One message of a chat.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "support/json.h"

namespace nopal::chat {

// Messages are copied often, so an image's bytes stay with the request.
struct ImagePart {
  std::size_t index;  // among the images of the whole chat
};

// A recording or a file, in OpenAI's form. A local model reads at most a recording.
struct Attachment {
  bool is_recording() const { return type == "input_audio"; }

  std::string type;
  std::shared_ptr<const Json> part;
};

using Part = std::variant<std::string, ImagePart, Attachment>;

struct ToolCall {
  std::string name;
  Json arguments;      // an object
  std::string id;      // empty in a local model's calls
  Json extra_content;  // what a cloud model wants back with its call, or null
};

struct Message {
  std::string role;
  std::vector<Part> content;
  std::vector<ToolCall> tool_calls;
  std::string tool_call_id;
  std::string name;
  Json template_fields;  // any other keys, such as reasoning_content, which only a chat template reads; or null

  // Its text parts, a line apart.
  std::string text() const;
};

using Messages = std::span<const Message>;

// The indices of their images, in order.
std::vector<std::size_t> images_in(Messages messages);
// Their parts of the type "input_audio", in order.
std::vector<std::shared_ptr<const Json>> recordings_in(Messages messages);

}  // namespace nopal::chat
