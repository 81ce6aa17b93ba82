#include "router/confidence/calibration.h"

#include <algorithm>
#include <cstring>

#include "support/checksum.h"
#include "support/error.h"

namespace nopal::router {
namespace {

constexpr std::array<char, 8> kMagic = {'N', 'O', 'P', 'A', 'L', 'C', 'A', 'L'};
// It also changes whenever the taps, or the meaning of the evidence, do.
constexpr std::uint32_t kVersion = 1;

// The probe's means, scales and weights follow, then the records, then a checksum of all before it.
struct Header {
  std::array<char, 8> magic;
  std::uint32_t version;
  std::uint32_t window;
  std::uint64_t model;
  std::uint32_t width;
  std::uint32_t records;
  std::uint64_t cloud_was_asked;
  double threshold;
  double familiar_novelty;
  LogOdds with_probe;
  LogOdds without_probe;
};

struct Record {
  double confidence;
  double unfitted_confidence;
  std::uint32_t is_right;
  std::uint32_t cloud_is_right;
};

static_assert(sizeof(Header) == 104 && sizeof(Record) == 24);

template <class Value>
void put(std::string& bytes, const Value* values, std::size_t count = 1) {
  if (count > 0) bytes.append(reinterpret_cast<const char*>(values), count * sizeof(Value));
}

template <class Value>
void take(std::string_view& bytes, Value* values, std::size_t count = 1) {
  bytes.copy(reinterpret_cast<char*>(values), count * sizeof(Value));
  bytes.remove_prefix(count * sizeof(Value));
}

bool is_share(double value) { return value >= 0 && value <= 1; }

}  // namespace

void save_calibration(const Path& path, std::uint64_t model, const Calibration& calibration) {
  const Scorer& scorer = calibration.scorer;
  const Probe& probe = scorer.probe;
  const Header header{kMagic,
                      kVersion,
                      static_cast<std::uint32_t>(scorer.window),
                      model,
                      static_cast<std::uint32_t>(probe.weights.size()),
                      static_cast<std::uint32_t>(calibration.held_out.size()),
                      calibration.cloud_was_asked,
                      calibration.threshold,
                      scorer.familiar_novelty,
                      scorer.with_probe,
                      scorer.without_probe};
  std::string bytes;
  put(bytes, &header);
  for (const auto* values : {&probe.means, &probe.scales, &probe.weights}) put(bytes, values->data(), header.width);
  for (const Outcome& outcome : calibration.held_out) {
    const Record record{outcome.confidence, outcome.unfitted_confidence, outcome.is_right, outcome.cloud_is_right};
    put(bytes, &record);
  }
  const std::uint64_t sum = checksum(bytes);
  put(bytes, &sum);
  write_file_atomically(path, bytes);
}

Calibration read_calibration(const Path& path, std::uint64_t model) {
  const auto require = [&](bool holds, const char* problem = "is damaged") {
    if (!holds) fail(ErrorKind::kBadFile, "the calibration {} {}; calibrate again", path.string(), problem);
  };
  const std::string file = read_file(path);
  std::string_view bytes = file;
  Header header{};
  std::uint64_t sum = 0;
  require(bytes.size() > sizeof header);
  take(bytes, &header);
  require(header.magic == kMagic);
  require(header.version == kVersion, header.version > kVersion ? "is from a newer Nopal" : "is from an older Nopal");
  require(bytes.size() == std::uint64_t{3} * header.width * sizeof(float) +
                              std::uint64_t{header.records} * sizeof(Record) + sizeof sum);
  require(header.window > 0 && header.records > 0 && is_share(header.threshold));

  Calibration calibration{{header.window, {}, header.with_probe, header.without_probe, header.familiar_novelty},
                          header.threshold,
                          {},
                          header.cloud_was_asked != 0};
  Probe& probe = calibration.scorer.probe;
  for (auto* values : {&probe.means, &probe.scales, &probe.weights}) {
    values->resize(header.width);
    take(bytes, values->data(), header.width);
  }
  for (Record record{}; calibration.held_out.size() < header.records;) {
    take(bytes, &record);
    require(is_share(record.confidence) && is_share(record.unfitted_confidence));
    calibration.held_out.push_back(
        {record.confidence, record.unfitted_confidence, record.is_right != 0, record.cloud_is_right != 0});
  }
  take(bytes, &sum);
  require(sum == checksum(std::string_view(file).substr(0, file.size() - sizeof sum)));
  require(header.model == model, "is for another model file");
  return calibration;
}

}  // namespace nopal::router
