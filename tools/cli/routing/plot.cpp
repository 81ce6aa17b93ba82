#include "tools/cli/routing/plot.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace nopal::cli {
namespace {

constexpr double kLeft = 64, kRight = 610, kTop = 40, kBottom = 340;
constexpr const char* kCurve = R"(stroke="#1a7f4b" stroke-width="2.5")";
constexpr const char* kRandom = R"(stroke="#888" stroke-width="1.5" stroke-dasharray="6 4")";
constexpr const char* kGrid = R"(stroke="#e4e4e4")";

std::string line(double x1, double y1, double x2, double y2, const char* style) {
  return fmt::format("<path d=\"M{:.1f} {:.1f}L{:.1f} {:.1f}\" {}/>\n", x1, y1, x2, y2, style);
}

std::string label(double x, double y, const char* anchor, const std::string& text) {
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\">{}</text>\n", x, y, anchor, text);
}

std::string dot(double x, double y) {
  return fmt::format("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"5\" fill=\"#d9730d\"/>\n", x, y);
}

}  // namespace

std::string plot_handoff_curve(const std::vector<CurvePoint>& curve, CurvePoint chosen, bool cloud_was_asked) {
  const auto [worst, best] = std::ranges::minmax(curve, {}, &CurvePoint::quality);
  const int step = best.quality - worst.quality > 0.4 ? 10 : 5;  // all three in percent
  const int low = step * std::min<int>(std::floor(100 * worst.quality / step), 100 / step - 1);
  const int high = std::max<int>(low + step, step * std::ceil(100 * best.quality / step));
  const auto x = [](double rate) { return std::lerp(kLeft, kRight, rate); };
  const auto y = [&](double quality) { return std::lerp(kBottom, kTop, (100 * quality - low) / (high - low)); };
  const auto join = [&](CurvePoint from, CurvePoint to, const char* style) {
    return line(x(from.handoff_rate), y(from.quality), x(to.handoff_rate), y(to.quality), style);
  };

  std::string svg =
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 390" font-family="sans-serif" font-size="13">
<rect width="640" height="390" fill="white"/>
)";
  for (int percent = low; percent <= high; percent += step) {
    const double height = y(percent / 100.0);
    svg +=
        line(kLeft, height, kRight, height, kGrid) + label(kLeft - 8, height + 4, "end", fmt::format("{}%", percent));
  }
  for (int percent = 0; percent <= 100; percent += 20) {
    svg += label(x(percent / 100.0), kBottom + 18, "middle", fmt::format("{}%", percent));
  }
  svg += label(x(0.5), kBottom + 40, "middle", "Questions handed off");
  svg += label(kLeft, 24, "start", cloud_was_asked ? "Right answers" : "Right answers, if the cloud were always right");

  svg += join(curve.front(), curve.back(), kRandom);
  for (std::size_t i = 1; i < curve.size(); ++i) svg += join(curve[i - 1], curve[i], kCurve);
  svg += dot(x(chosen.handoff_rate), y(chosen.quality));

  svg += line(450, 280, 480, 280, kCurve) + label(488, 284, "start", "by confidence");
  svg += line(450, 300, 480, 300, kRandom) + label(488, 304, "start", "at random");
  return svg + dot(465, 320) + label(488, 324, "start", "the threshold") + "</svg>\n";
}

}  // namespace nopal::cli
