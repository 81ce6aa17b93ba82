// Embeddings of images and recordings, from the encoders of vision and speech models.
#include <cmath>
#include <numeric>
#include <set>

#include "engine/search/embed.h"
#include "media/audio/reader.h"
#include "models/speech/model.h"
#include "models/vision/model.h"

namespace nopal::engine {
namespace {

class MeanPooling {
 public:
  MeanPooling(std::size_t width, const EmbeddingListener& on_rows) : sum_(width), on_rows_(on_rows) {}

  void add(std::span<const float> rows) {
    for (std::size_t i = 0; i < rows.size(); ++i) sum_[i % sum_.size()] += rows[i];
    rows_ += rows.size() / sum_.size();
  }

  void end_file(const std::string& path) {
    const double length = std::sqrt(std::inner_product(sum_.begin(), sum_.end(), sum_.begin(), 0.0));
    if (length == 0) fail(ErrorKind::kBadFile, "{} is too short to embed", path);
    std::vector<float> vector;
    vector.reserve(sum_.size());
    for (double& value : sum_) vector.push_back(static_cast<float>(std::exchange(value, 0) / length));
    if (!on_rows_(vector, vector.size())) fail(ErrorKind::kCancelled, "cancelled");
  }

  EmbeddingResult result(std::span<const host::Backend* const> backends) const {
    std::set<std::string> names;
    for (const host::Backend* backend : backends) names.emplace(backend->name());
    return {sum_.size(), rows_, 0, time_.seconds(), {names.begin(), names.end()}};
  }

 private:
  std::vector<double> sum_;
  const EmbeddingListener& on_rows_;
  std::size_t rows_ = 0;
  Stopwatch time_;
};

}  // namespace

EmbeddingResult embed_images(Model& model, std::span<const vision::ImageFile> files, const EmbeddingListener& on_rows,
                             CallContext& call) {
  const auto& placed = model.placed<vision::Model>();
  const Admission admission(model, working_bytes(placed.programs()), call);
  MeanPooling pooling(placed.family().output_width, on_rows);
  vision::Encoding encoding;
  for (const vision::ImageFile& file : files) {
    vision::Image image = vision::decode(file.bytes.empty() ? vision::read_image(file.name) : file);
    const vision::Layout layout = placed.tiler().lay_out(image.size, vision::Detail::kLow);
    encoding = placed.encode(std::move(image), layout.tiles, call);
    for (const std::vector<float>& tile : encoding.tiles) pooling.add(tile);
    pooling.end_file(file.name);
  }
  return pooling.result(encoding.backends);
}

EmbeddingResult embed_recordings(Model& model, std::span<const Recording> recordings, const EmbeddingListener& on_rows,
                                 CallContext& call) {
  const speech::Family& family = model.placed<speech::Model>().family();
  const Admission admission(model, working_bytes(family.programs()), call);
  const std::unique_ptr<speech::Recognizer> recognizer = family.start({});
  MeanPooling pooling(family.encoder_width(), on_rows);
  for (const Recording& recording : recordings) {
    const std::unique_ptr<audio::Reader> reader =
        recording.samples ? audio::open_samples(*recording.samples) : audio::open_file(recording.name, call);
    std::vector<float> samples;
    for (bool has_more = true; has_more || !samples.empty();) {
      call.progress("embedding", static_cast<double>(&recording - recordings.data()),
                    static_cast<double>(recordings.size()));
      if (has_more && samples.size() < speech::kMaxChunkSamples) {
        has_more = reader->read(samples, call);
        continue;
      }
      const std::size_t count = std::min(samples.size(), speech::kMaxChunkSamples);
      pooling.add(recognizer->encode({samples.data(), count}));
      samples.erase(samples.begin(), samples.begin() + count);
    }
    pooling.end_file(recording.name);
  }
  return pooling.result(recognizer->backends());
}

}  // namespace nopal::engine
