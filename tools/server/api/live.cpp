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

void update_captions(const Visit& visit, const std::function<nopal_status(nopal_stream*, nopal_result**)>& step) {
  const auto stream = visit.service.captions.find(visit.subject);
  nopal_stream* handle = stream->handle.get();
  const Reply::Canceller canceller(visit.reply, [&] { nopal_stream_cancel(handle); });
  Json update = cli::result_of([&](nopal_result** place) { return step(handle, place); });
  update["answered_by"] = "device";
  send_json(visit.reply, update);
}

}  // namespace

void open_captions(const Visit& visit) {
  const JsonBody body(visit.request);
  Service& service = visit.service;
  const Listing listing = service.shelf.find(body->string("model", ""), "speech");
  const Json options = picked(*body, {"language", "translate", "vocabulary", "step"});
  const std::string id = service.captions.open(service.residents.lease(listing, visit.reply), options);
  send_json(visit.reply, {{"id", id}, {"model", listing.id}});
}

void feed_captions(const Visit& visit) {
  const std::vector<float> samples = read_s16le(visit.request.body);
  update_captions(visit, [&](nopal_stream* stream, nopal_result** place) {
    return nopal_stream_feed(stream, samples.data(), samples.size(), place);
  });
}

void close_captions(const Visit& visit) {
  update_captions(visit, nopal_stream_flush);
  visit.service.captions.close(visit.subject);
}

}  // namespace nopal::server
