#include "client/report/svg.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_format.h"
#include "client/cli/terminal.h"

namespace flyball {
namespace {

// Points, for the width of a page's text.
constexpr double kWidth = 510;
constexpr double kLeft = 52;
constexpr double kRight = kWidth - 12;
constexpr double kPlotHeight = 140;
constexpr double kLegendLine = 13;
constexpr size_t kMaxLegendEntries = 16;
constexpr std::array kColours = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                 "#e69f00", "#56b4e9", "#7a5195", "#666666"};

std::string Number(double value) { return absl::StrFormat("%.5g", std::round(value * 100) / 100); }

class Axis {
 public:
  explicit Axis(bool logarithmic) : logarithmic_(logarithmic) {}

  bool Shows(double value) const { return std::abs(Warp(value)) < 1e300; }

  void Include(double value) {
    if (!Shows(value)) return;
    low_ = std::min(low_, Warp(value));
    high_ = std::max(high_, Warp(value));
  }

  // Runs from `from` to `to` on the page, with a share of room at each end.
  void Place(double from, double to, double room) {
    if (low_ > high_) low_ = high_ = 0;
    const double size = std::max({std::abs(low_), std::abs(high_), 1e-290});
    const double flat = size > 1e-290 ? size / 20 : 1;
    const double pad = high_ - low_ > 1e-9 * size ? room * (high_ - low_) : flat;
    low_ -= pad;
    high_ += pad;
    if (logarithmic_) {
      low_ = std::floor(low_);
      high_ = std::ceil(high_);
    }
    from_ = from;
    to_ = to;
  }

  double operator()(double value) const {
    return std::lerp(from_, to_, (Warp(value) - low_) / (high_ - low_));
  }

  // At most `most` round values.
  std::vector<double> Ticks(int most) const {
    const double least = std::max((high_ - low_) / (most - 1), logarithmic_ ? 1.0 : 0.0);
    const double decade = std::pow(10, std::floor(std::log10(least)));
    const double ratio = least / decade;
    const double step = decade * (ratio <= 1 ? 1 : ratio <= 2 ? 2 : ratio <= 5 ? 5 : 10);
    std::vector<double> ticks;
    for (auto k = static_cast<int64_t>(std::ceil(low_ / step)); k * step <= high_; ++k) {
      ticks.push_back(logarithmic_ ? std::pow(10, k * step) : k * step);
    }
    return ticks;
  }

 private:
  double Warp(double value) const { return logarithmic_ ? std::log10(value) : value; }

  bool logarithmic_;
  double low_ = INFINITY;
  double high_ = -INFINITY;
  double from_ = 0;
  double to_ = 0;
};

Markup Text(double x, double y, const char* anchor, const std::string& text) {
  return Markup::Element("text", {{"x", Number(x)}, {"y", Number(y)}, {"text-anchor", anchor}},
                         {text});
}

Markup Stroke(const std::string& path, const char* colour, double width, bool dashed = false) {
  return Markup::Element("path", {{"d", path},
                                  {"fill", "none"},
                                  {"stroke", colour},
                                  {"stroke-width", Number(width)},
                                  {"stroke-linejoin", "round"},
                                  {"stroke-linecap", "round"},
                                  {"stroke-dasharray", dashed ? "4 3" : "none"}});
}

Markup Stroke(const std::string& path, const Curve& curve) {
  if (curve.style == Curve::Style::kReference) return Stroke(path, "#222222", 0.8, true);
  return Stroke(path, kColours[curve.colour % kColours.size()],
                curve.style == Curve::Style::kWide ? 2.4 : 1.1);
}

std::string Path(const Curve& curve, const Axis& x, const Axis& y) {
  std::string path;
  bool joined = false;
  for (size_t k = 0; k < std::min(curve.x.size(), curve.y.size()); ++k) {
    if (!x.Shows(curve.x[k]) || !y.Shows(curve.y[k])) {
      joined = false;
      continue;
    }
    const std::string across = Number(x(curve.x[k]));
    const std::string down = Number(y(curve.y[k]));
    if (!joined) {
      absl::StrAppend(&path, "M", across, " ", down, "h0");  // A lone point still shows.
    } else if (curve.style == Curve::Style::kSteps) {
      absl::StrAppend(&path, "H", across, "V", down);
    } else {
      absl::StrAppend(&path, "L", across, " ", down);
    }
    joined = true;
  }
  return path;
}

// Returns where the plot may begin.
double AddLegend(const std::vector<Curve>& curves, std::vector<Markup>& parts) {
  if (curves.size() < 2 || curves.size() > kMaxLegendEntries) return 8;
  double x = kLeft;
  double y = 10;
  for (const Curve& curve : curves) {
    const double width = 32 + 5.0 * TextWidth(curve.name);
    if (x > kLeft && x + width > kWidth) {
      x = kLeft;
      y += kLegendLine;
    }
    parts.push_back(Stroke(absl::StrFormat("M%g %gh16", x, y - 3), curve));
    parts.push_back(Text(x + 20, y, "start", curve.name));
    x += width;
  }
  return y + 8;
}

void AddAxes(const Axis& x, const Axis& y, double top, std::vector<Markup>& parts) {
  const double bottom = top + kPlotHeight;
  std::string grid;
  for (const double tick : x.Ticks(10)) {
    absl::StrAppendFormat(&grid, "M%.2f %gV%g", x(tick), top, bottom);
    parts.push_back(Text(x(tick), bottom + 12, "middle", absl::StrFormat("%.10g", tick)));
  }
  for (const double tick : y.Ticks(7)) {
    absl::StrAppendFormat(&grid, "M%g %.2fH%g", kLeft, y(tick), kRight);
    parts.push_back(Text(kLeft - 5, y(tick) + 3, "end", absl::StrFormat("%.10g", tick)));
  }
  parts.push_back(Stroke(grid, "#e3e6ea", 0.5));
  parts.push_back(Stroke(absl::StrFormat("M%g %gV%gH%g", kLeft, top, bottom, kRight), "#444", 0.6));
}

}  // namespace

Markup DrawSvg(const Drawing& drawing) {
  std::vector<Markup> parts = {Markup::Element("title", {}, {drawing.title})};
  const double top = AddLegend(drawing.curves, parts);
  const double bottom = top + kPlotHeight;
  Axis x(false);
  Axis y(drawing.logarithmic);
  for (const Curve& curve : drawing.curves) {
    for (const double value : curve.x) x.Include(value);
    for (const double value : curve.y) y.Include(value);
  }
  x.Place(kLeft, kRight, 0);
  y.Place(bottom, top, 0.05);
  AddAxes(x, y, top, parts);
  for (const double limit : drawing.limits) {
    if (y(limit) < top || y(limit) > bottom) continue;
    const std::string line = absl::StrFormat("M%g %.2fH%g", kLeft, y(limit), kRight);
    parts.push_back(Stroke(line, "#c62f3b", 0.5, true));
  }
  for (const Curve& curve : drawing.curves) parts.push_back(Stroke(Path(curve, x, y), curve));
  parts.push_back(Text((kLeft + kRight) / 2, bottom + 26, "middle", drawing.x_label));
  parts.push_back(Markup::Element("g", {{"transform", "rotate(-90)"}},
                                  {Text(-(top + bottom) / 2, 11, "middle", drawing.y_label)}));
  const double height = bottom + 32;
  return Markup::Element("svg",
                         {{"xmlns", "http://www.w3.org/2000/svg"},
                          {"role", "img"},
                          {"width", Number(kWidth) + "pt"},
                          {"height", Number(height) + "pt"},
                          {"viewBox", absl::StrFormat("0 0 %g %g", kWidth, height)},
                          {"font-family", "Helvetica, Arial, sans-serif"},
                          {"font-size", "9"},
                          {"fill", "#222222"}},
                         parts);
}

}  // namespace flyball
