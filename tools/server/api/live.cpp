// /nopal/captions. Each piece of audio is a request, so a client that outruns the model just sends larger pieces.
#include "tools/server/api/wire.h"

namespace nopal::server {
namespace {

std::vector<float> read_s16le(std::string_view bytes) {
  if (bytes.size() % 2 != 0) refuse(kInvalid, "the body must be whole samples: 16 kHz mono s16le");
  std::vector<float> samples(bytes.size() / 2);
  for (std::size_t i = 0; i < samples.size(); ++i) {
    samples[i] =
        (static_cast<signed char>(bytes[2 * i + 1]) * 256 + static_cast<unsigned char>(bytes[2 * i])) / 32768.0F;
  }
  return samples;
}

void update_captions(const RequestContext& context, const std::function<std::string(const Stream&)>& step) {
  const auto entry = context.service.captions.find(context.path_parameter);
  const std::unique_lock turn(entry->feeding, std::try_to_lock);
  if (!turn) refuse(kConflict, "the stream is in another call; wait for it");
  const Reply::Canceller canceller(context.reply, [&] { entry->stream.cancel(); });
  Json update = Json::parse(step(entry->stream));
  update["answered_by"] = "device";
  send_json(context.reply, update);
}

}  // namespace

void open_captions(const RequestContext& context) {
  const JsonBody body(context.request);
  Service& service = context.service;
  const ModelInfo info = service.registry.find(body->string("model", ""), "speech");
  const Json options = picked(*body, {"language", "translate", "vocabulary", "step"});
  const std::string id = service.captions.open(service.cache.lease(info), options);
  send_json(context.reply, {{"id", id}, {"model", info.id}});
}

void feed_captions(const RequestContext& context) {
  const std::vector<float> samples = read_s16le(context.request.body);
  update_captions(context, [&](const Stream& stream) { return stream.feed(samples.data(), samples.size()); });
}

void close_captions(const RequestContext& context) {
  update_captions(context, &Stream::flush);
  context.service.captions.close(context.path_parameter);
}

}  // namespace nopal::server
