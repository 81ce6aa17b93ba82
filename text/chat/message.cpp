#include "text/chat/message.h"

namespace nopal::chat {

std::string Message::text() const {
  std::string joined;
  for (const Part& part : content) {
    if (const auto* text = std::get_if<std::string>(&part)) joined.append(joined.empty() ? "" : "\n").append(*text);
  }
  return joined;
}

std::vector<std::size_t> images_in(Messages messages) {
  std::vector<std::size_t> images;
  for (const Message& message : messages) {
    for (const Part& part : message.content) {
      if (const auto* image = std::get_if<ImagePart>(&part)) images.push_back(image->index);
    }
  }
  return images;
}

std::vector<std::shared_ptr<const Json>> recordings_in(Messages messages) {
  std::vector<std::shared_ptr<const Json>> recordings;
  for (const Message& message : messages) {
    for (const Part& part : message.content) {
      const auto* attachment = std::get_if<Attachment>(&part);
      if (attachment != nullptr && attachment->is_recording()) recordings.push_back(attachment->part);
    }
  }
  return recordings;
}

}  // namespace nopal::chat
