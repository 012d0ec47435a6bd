#pragma once

#include <optional>
#include <span>
#include <vector>

namespace flyball {

// A resonant output, as it will be when a command that is given now begins to act on it.
struct Oscillation {
  double position = 0;
  double speed = 0;               // Per radian, so in the same unit.
  double rest = 0;                // Where it would settle with every input at zero.
  std::span<const double> gains;  // Of each input, on where it settles.
};

// A rough model of a rig, fitted while it runs: just enough to tell which inputs are safe.
//
// Each output is a first-order lag of the delayed inputs,
//
//   y = c + Σᵢ gᵢ xᵢ,   xᵢ⁺ = xᵢ + (uᵢ[k − delay] − xᵢ) / lag,
//
// where one more input is constant, for a rig that starts away from rest. For a given lag and delay
// this is linear in c and g, so every pair on a logarithmic grid keeps its own least-squares sums,
// and each output takes the pair that fits it best. Fitting the free run keeps noise from biasing
// the result, and the longest lag stands for an integrator. Resonances compete in the same way; of
// those, forecasts give only the level about which the output rings. Times are in samples, and
// signals are scaled to a range of about one. Nothing allocates after construction.
class LagModel {
 public:
  LagModel(int inputs, int outputs);

  void Reset() noexcept;
  // Takes the outputs now and the inputs of the previous sample.
  void Update(std::span<const double> u, std::span<const double> y) noexcept;

  // Holding the inputs at u from now brings the output, `samples` after its delay, to
  //
  //   Drift(output, samples) + Σᵢ Gain(output, i, samples) · uᵢ.
  double Drift(int output, double samples) const noexcept;
  double Gain(int output, int input, double samples) const noexcept;

  // The resonance that fits the output best, if it may be the truth: this does not wait for it to
  // have swung back. Valid until the next call.
  std::optional<Oscillation> SuspectedOscillation(int output) noexcept;

  // For a resonance, half its period.
  double lag(int output) const noexcept { return candidates_[fits_[output].candidate].lag; }
  int delay(int output) const noexcept { return candidates_[fits_[output].candidate].delay; }
  // The damping ratio of a resonance, or 1.
  double damping(int output) const noexcept { return candidates_[fits_[output].candidate].damping; }
  // Whether the model explains most of what the output has done.
  bool trusted(int output) const noexcept { return fits_[output].trusted; }

 private:
  struct Candidate {
    double lag = 1;
    int delay = 0;
    double damping = 1;
    std::vector<double> regressors;  // [x; the constant input's lag; 1]
    std::vector<double> ahead;       // What these will be once the delay has passed.
    std::vector<double> speeds;      // Of the regressors, in a resonance.
    std::vector<double> gram;        // Σ regressors · regressorsᵀ
    std::vector<double> cross;       // Σ regressors · yᵀ
    std::vector<double> weights;     // The solution: a column per output.
    std::vector<double> loss;        // Per output: the mean squared error.
  };

  struct Fit {
    int candidate = 0;
    int resonance = 0;  // The best of that kind.
    bool trusted = false;
    double sum = 0;
    double squares = 0;
  };

  void Advance(Candidate& candidate) noexcept;
  void Accumulate(Candidate& candidate) noexcept;
  void Solve(Candidate& candidate) noexcept;
  void Choose(int output) noexcept;
  std::span<double> InputsBefore(int samples) noexcept;

  const int inputs_;
  const int outputs_;
  const int width_;  // Of the regressors.
  std::vector<Candidate> candidates_;
  std::vector<Fit> fits_;
  std::vector<double> history_;                // A ring of past inputs.
  std::vector<double> first_u_, first_y_, y_;  // The model works in changes since the start.
  std::vector<double> scratch_;
  long samples_ = 0;
  double count_ = 0;  // Of the samples in the sums, which forget slowly.
  int next_to_solve_ = 0;
};

}  // namespace flyball
