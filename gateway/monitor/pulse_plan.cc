#include "gateway/monitor/pulse_plan.h"

#include <algorithm>
#include <cmath>

namespace flyball {
namespace {

constexpr int kHorizon = 6000;  // Samples.
constexpr double kTallest = 0.5, kLowest = 0.1;

// x⁺ = Ax + Bu, y = Cx.
class Tangent {
 public:
  explicit Tangent(const Twin& twin)
      : tables_(ViewTables(twin.tables)),
        n_(twin.states()),
        m_(fb_twin_inputs(tables_.data())),
        AB_(n_ * (n_ + m_)),
        C_(fb_twin_outputs(tables_.data()) * n_) {
    std::vector<double> middle(n_ + m_), unused(n_ + C_.size());
    fb_twin_advance(tables_.data(), middle.data(), unused.data(), AB_.data());
    fb_twin_sense(tables_.data(), middle.data(), unused.data(), C_.data());
  }

  // In engineering units, from the first sample that shows it. It ends once it has reached `enough`
  // and gone on for twice as long.
  std::vector<double> StepResponse(int input, double step, int output, double enough) const {
    std::vector<double> xu(n_ + m_), response = {0};
    xu[n_ + input] = step / Scale(FB_TWIN_U_SCALE, input);
    for (int end = kHorizon; response.size() <= end;) {
      Advance(xu);
      response.push_back(Scale(FB_TWIN_Y_SCALE, output) * fb_dot(&C_[output * n_], xu.data(), n_));
      if (std::abs(response.back()) > enough) end = std::min<int>(end, 3 * response.size());
    }
    return response;
  }

  // Power iteration, of which the first half lets the other modes die.
  double Growth() const {
    std::vector<double> xu(n_ + m_);
    std::fill_n(xu.begin(), n_, 1);
    double logarithm = 0;
    for (int k = -kHorizon / 2; k < kHorizon / 2; ++k) {
      Advance(xu);
      const double norm = std::sqrt(fb_dot(xu.data(), xu.data(), n_));
      if (norm == 0) return 0;
      for (double& x : xu) x /= norm;
      if (k >= 0) logarithm += 2 * std::log(norm) / kHorizon;
    }
    return std::exp(logarithm);
  }

 private:
  double Scale(int table, int i) const { return tables_[table].at[tables_[table].cols + i]; }

  void Advance(std::vector<double>& xu) const {
    double next[kMaxTwinStates];
    fb_multiply(next, AB_.data(), xu.data(), n_, n_ + m_, 1);
    fb_copy(xu.data(), next, n_);
  }

  const std::vector<fb_table> tables_;
  const int n_, m_;
  std::vector<double> AB_, C_;
};

int FirstReaching(const std::vector<double>& response, double size) {
  return std::ranges::find_if(response, [&](double y) { return std::abs(y) >= size; }) -
         response.begin();
}

}  // namespace

double NoiseOf(const Twin& twin, int output) {
  const int p = twin.tables[FB_TWIN_NOISE].cols;
  return std::sqrt(std::abs(twin.tables[FB_TWIN_NOISE].values[output * p + output])) *
         std::abs(twin.tables[FB_TWIN_Y_SCALE].values[p + output]);
}

double VisibleResponse(const Twin& twin, const Track& track) {
  return 0.03 * track.span() + 6 * NoiseOf(twin, track.output);
}

PulsePlan PlanPulses(const Rig& rig, const Twin& twin) {
  const Tangent tangent(twin);
  PulsePlan plan = {.growth = tangent.Growth()};
  // A narrower pulse would not line up with its response if the delay were a little wrong.
  const int narrowest = std::max(3, twin.delay() / 2);
  for (const Track& track : rig.task.tracks) {
    const double visible = VisibleResponse(twin, track);
    std::vector<Pulse>& pulses = plan.pulses.emplace_back();
    int crossing = kHorizon;
    for (int i = 0; i < rig.inputs.size(); ++i) {
      const std::vector<double> step = tangent.StepResponse(
          i, kTallest * rig.inputs[i].span(), track.output, std::max(visible, track.span()));
      const auto at = [&](int k) { return step[std::min<int>(k, step.size() - 1)]; };
      // A response may go on growing after the pulse that caused it.
      const auto peak = [&](int w) {
        return std::max(
            {std::abs(at(w)), std::abs(at(2 * w) - at(w)), std::abs(at(3 * w) - at(2 * w))});
      };
      int width = narrowest;
      while (width < kHorizon && peak(width) < visible) ++width;
      if (width == kHorizon) continue;
      const double farthest = std::abs(std::ranges::max(step, {}, [](double y) { return y * y; }));
      const int crossed = FirstReaching(step, std::min(track.span(), 0.9 * farthest));
      crossing = std::min(crossing, crossed);
      pulses.push_back({i, width, std::clamp(kTallest * visible / peak(width), kLowest, kTallest),
                        at(crossed) > 0 ? 1 : -1});
    }
    if (pulses.empty()) continue;
    const auto area = [](const Pulse& pulse) { return pulse.width * pulse.height; };
    const double least = area(std::ranges::min(pulses, {}, area));
    std::erase_if(pulses, [&](const Pulse& pulse) { return area(pulse) > 2 * least; });
    plan.crossing = std::max(plan.crossing, crossing);
  }
  return plan;
}

}  // namespace flyball
