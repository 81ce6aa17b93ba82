#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

namespace nopal::server {

// A family of Prometheus series. One becomes known when it is first given a value.
struct Metric {
  const char* name;
  const char* help;
};

// `labels` are as Prometheus writes them, such as `a="x",b="y"`. They must not come from a request.
class Metrics {
 public:
  void count(const Metric& metric, const std::string& labels, double amount = 1);
  // `type` is "counter" for a total that is kept elsewhere.
  void set(const Metric& metric, double value, const std::string& labels = "", const char* type = "gauge");
  void observe(const Metric& metric, const std::string& labels, double seconds);
  std::string text() const;

 private:
  static constexpr std::array kBuckets = {0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0};

  struct Series {
    double value = 0;
    std::uint64_t observations = 0;
    std::array<std::uint64_t, kBuckets.size()> within{};
  };
  struct Family {
    const char* help;
    const char* type;
    std::map<std::string, Series> series;
  };

  Series& series(const Metric& metric, const char* type, const std::string& labels);
  static std::string histogram(const std::string& name, const std::string& labels, const Series& series);

  mutable std::mutex mutex_;
  std::map<std::string, Family> families_;
};

}  // namespace nopal::server
