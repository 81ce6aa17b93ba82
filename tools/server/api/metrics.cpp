#include "tools/server/api/metrics.h"

#include <fmt/core.h>

namespace nopal::server {
namespace {

std::string sample_line(const std::string& name, const std::string& labels, double value) {
  return labels.empty() ? fmt::format("{} {}\n", name, value) : fmt::format("{}{{{}}} {}\n", name, labels, value);
}

}  // namespace

void Metrics::count(const Metric& metric, const std::string& labels, double amount) {
  const std::lock_guard lock(mutex_);
  series(metric, "counter", labels).value += amount;
}

void Metrics::set(const Metric& metric, double value, const std::string& labels, const char* type) {
  const std::lock_guard lock(mutex_);
  series(metric, type, labels).value = value;
}

void Metrics::observe(const Metric& metric, const std::string& labels, double seconds) {
  const std::lock_guard lock(mutex_);
  Series& observed = series(metric, "histogram", labels);
  observed.value += seconds;
  ++observed.observations;
  for (std::size_t i = 0; i < kBuckets.size(); ++i) observed.within[i] += seconds <= kBuckets[i] ? 1 : 0;
}

std::string Metrics::text() const {
  const std::lock_guard lock(mutex_);
  std::string text;
  for (const auto& [name, family] : families_) {
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, family.help, family.type);
    for (const auto& [labels, one] : family.series) {
      text += one.observations > 0 ? histogram(name, labels, one) : sample_line(name, labels, one.value);
    }
  }
  return text;
}

Metrics::Series& Metrics::series(const Metric& metric, const char* type, const std::string& labels) {
  return families_.try_emplace(metric.name, Family{metric.help, type}).first->second.series[labels];
}

std::string Metrics::histogram(const std::string& name, const std::string& labels, const Series& series) {
  const std::string before = labels.empty() ? "" : labels + ",";
  std::string text;
  for (std::size_t i = 0; i < kBuckets.size(); ++i) {
    text += sample_line(name + "_bucket", fmt::format("{}le=\"{}\"", before, kBuckets[i]), series.within[i]);
  }
  return text + sample_line(name + "_bucket", before + "le=\"+Inf\"", series.observations) +
         sample_line(name + "_sum", labels, series.value) + sample_line(name + "_count", labels, series.observations);
}

}  // namespace nopal::server
