#include "engine/chat/images.h"

#include "media/image/metadata.h"
#include "models/speech/gemma4/graphs.h"
#include "support/base64.h"
#include "support/json.h"
#include "support/url.h"

namespace nopal::engine {
namespace {

// The media type that it claims is not trusted, or needed.
std::string read_data_url(std::string_view url, const std::string& name) {
  if (!url.starts_with("data:")) {
    fail(ErrorKind::kUnsupported, "the URL of {} is not a data URL, and Nopal fetches none; send the image's bytes",
         name);
  }
  std::optional<DataUrl> data = read_base64_data(url);
  if (!data) fail(ErrorKind::kInvalidArgument, "the URL of {} must be data:image/TYPE;base64, and then base64", name);
  return std::move(data->bytes);
}

std::string clean_data_url(const vision::ImageFile& file) {
  const vision::CleanImage clean = vision::without_metadata(file);
  return fmt::format("data:{};base64,{}", clean.media_type, to_base64(clean.bytes));
}

std::string image_name(std::size_t index) { return fmt::format("image {}", index + 1); }

// A photo may also be attached as a file.
void clean_file_part(Json& part) {
  const Json::json_pointer place("/file/file_data");
  if (!part.contains(place) || !part[place].is_string()) return;
  const std::optional<DataUrl> data = read_base64_data(part[place].get_ref<const std::string&>());
  if (!data) fail(ErrorKind::kUnsupported, "the file_data of an attached file is not base64");
  if (data->media_type.starts_with("image/") || vision::looks_like_image(data->bytes)) {
    part[place] = clean_data_url({"an attached file", data->bytes});
  }
}

}  // namespace

void require_readable(const ChatRequest& request, const Model& model) {
  for (std::size_t i = 0; i < request.messages.size(); ++i) {
    for (const chat::Part& part : request.messages[i].content) {
      const auto* attachment = std::get_if<chat::Attachment>(&part);
      const auto* image = std::get_if<chat::ImagePart>(&part);
      if (attachment == nullptr && (image == nullptr || model.sees())) continue;
      if (attachment != nullptr && attachment->is_recording() && model.has(speech::gemma4::kComponent)) continue;
      const std::string type = attachment != nullptr                       ? attachment->type
                               : !request.images[image->index].url.empty() ? "image_url"
                                                                           : "image";
      fail(ErrorKind::kUnsupported, R"(message {} has a part of type "{:.80}", and this model reads only text{})",
           i + 1, type,
           model.has(speech::gemma4::kComponent) ? ", images and recordings"
           : model.sees()                        ? " and images"
           : image != nullptr                    ? "; choose one that sees, such as smolvlm-256m"
                                                 : "");
    }
  }
}

vision::ImageFile load_image(const ChatRequest& request, std::size_t index) {
  const ImageSource& source = request.images[index];
  if (!source.pixels.empty()) return {image_name(index), source.pixels};
  if (!source.path.empty()) return vision::read_image(source.path);
  if (source.url.empty()) fail(ErrorKind::kInvalidArgument, R"({} has no "path", "pixels" or URL)", image_name(index));
  return {image_name(index), read_data_url(source.url, image_name(index))};
}

void attach_images(const ChatRequest& request, Json& body) {
  std::size_t next = 0;
  for (Json& message : body["messages"]) {
    if (!message["content"].is_array()) continue;
    for (Json& part : message["content"]) {
      if (part["type"] != "image_url") {
        clean_file_part(part);
        continue;
      }
      const std::size_t index = next++;
      if (is_http_url(request.images[index].url)) continue;  // the provider fetches it
      part["image_url"]["url"] = clean_data_url({image_name(index), load_image(request, index).bytes});
    }
  }
}

}  // namespace nopal::engine
