#include "router/confidence/calibration.h"

#include <algorithm>
#include <cstring>

#include "support/checksum.h"
#include "support/error.h"

namespace nopal::router {
namespace {

constexpr std::array<char, 8> kMagic = {'N', 'O', 'P', 'A', 'L', 'C', 'A', 'L'};
// It also changes whenever the taps, or the meaning of the evidence, do.
constexpr std::uint32_t kVersion = 2;

// The probe's means, scales and weights follow, then the records, then from version 2 on the kinds, and then a checksum
// of all before it.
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

// The probe's weights for the prompt follow, and then each kind with its own weights.
struct KindsHeader {
  std::uint32_t count;
  std::uint32_t doubt_window;
  std::uint64_t decides_on_prompt;
};

struct KindRecord {
  std::array<char, 16> name;
  double share;
  LogOdds after_prompt;
  LogOdds after_answer;
};

static_assert(sizeof(Header) == 104 && sizeof(Record) == 24 && sizeof(KindsHeader) == 16 && sizeof(KindRecord) == 72);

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

void put_kinds(std::string& bytes, const Scorer& scorer) {
  const KindsHeader header{static_cast<std::uint32_t>(scorer.kinds.size()),
                           static_cast<std::uint32_t>(scorer.doubt_window), scorer.decides_on_prompt};
  put(bytes, &header);
  put(bytes, scorer.probe.prompt_weights.data(), scorer.probe.prompt_weights.size());
  for (const RequestKind& kind : scorer.kinds) {
    KindRecord record{{}, kind.share, kind.after_prompt, kind.after_answer};
    kind.name.copy(record.name.data(), record.name.size());
    put(bytes, &record);
    put(bytes, kind.weights.data(), kind.weights.size());
  }
}

// False unless they are all of the bytes.
bool take_kinds(std::string_view bytes, Scorer& scorer) {
  const std::size_t width = scorer.probe.weights.size() / 2, weight_bytes = width * sizeof(float);
  KindsHeader header{};
  if (bytes.size() < sizeof header + weight_bytes) return false;
  take(bytes, &header);
  scorer.probe.prompt_weights.resize(width);
  take(bytes, scorer.probe.prompt_weights.data(), width);
  for (KindRecord record{}; bytes.size() >= sizeof record + weight_bytes;) {
    take(bytes, &record);
    scorer.kinds.push_back({{record.name.begin(), std::ranges::find(record.name, '\0')},
                            record.share,
                            std::vector<float>(width),
                            record.after_prompt,
                            record.after_answer});
    take(bytes, scorer.kinds.back().weights.data(), width);
  }
  scorer.doubt_window = header.doubt_window;
  scorer.decides_on_prompt = header.decides_on_prompt != 0;
  return bytes.empty() && header.count > 0 && scorer.kinds.size() == header.count &&
         scorer.doubt_window >= scorer.window;
}

}  // namespace

std::string encode_calibration(std::uint64_t model, const Calibration& calibration) {
  const Scorer& scorer = calibration.scorer;
  const Probe& probe = scorer.probe;
  const Header header{kMagic,
                      scorer.is_version_1() ? 1 : kVersion,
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
  if (!scorer.is_version_1()) put_kinds(bytes, scorer);
  const std::uint64_t sum = checksum(bytes);
  put(bytes, &sum);
  return bytes;
}

Calibration decode_calibration(std::string_view file, std::uint64_t model, std::string_view name) {
  const auto require = [&](bool holds, const char* problem = "is damaged") {
    if (!holds) fail(ErrorKind::kBadFile, "the calibration {} {}; calibrate again", name, problem);
  };
  std::string_view bytes = file;
  Header header{};
  std::uint64_t sum = 0;
  require(bytes.size() > sizeof header);
  take(bytes, &header);
  require(header.magic == kMagic);
  require(header.version >= 1 && header.version <= kVersion,
          header.version > kVersion ? "is from a newer Nopal" : "is from an older Nopal");
  require(bytes.size() >= std::uint64_t{3} * header.width * sizeof(float) +
                              std::uint64_t{header.records} * sizeof(Record) + sizeof sum);
  require(header.window > 0 && (header.records > 0 || header.version > 1) && is_share(header.threshold));

  Calibration calibration{
      {header.window, header.window, false, {}, {}, header.with_probe, header.without_probe, header.familiar_novelty},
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
  const std::string_view kinds = bytes.substr(0, bytes.size() - sizeof sum);
  require(header.version == 1 ? kinds.empty() : take_kinds(kinds, calibration.scorer));
  bytes.remove_prefix(kinds.size());
  take(bytes, &sum);
  require(sum == checksum(file.substr(0, file.size() - sizeof sum)));
  require(header.model == model, "is for another model file");
  return calibration;
}

}  // namespace nopal::router
