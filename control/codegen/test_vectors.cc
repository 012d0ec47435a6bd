#include "control/codegen/test_vectors.h"

#include <algorithm>
#include <cmath>

namespace flyball {
namespace {

constexpr int kSamples = 200;

std::vector<double> Reference(const Policy& policy) {
  std::vector<double> reference;
  for (int k = 0; k < kSamples + policy.preview; ++k) {
    const double share = 0.45 + 0.1 * std::sin(k / 20.0) + (k < kSamples / 2 ? 0 : 0.15);
    for (const Track& track : policy.tracks) reference.push_back(track.min + share * track.span());
  }
  return reference;
}

// Advances xu = [x; u] of the twin under `inputs`, and writes its outputs.
void Respond(const fb_table* twin, std::span<const double> inputs, std::vector<double>& xu,
             std::span<double> outputs) {
  const int n = fb_twin_states(twin);
  for (int i = 0; i < inputs.size(); ++i) {
    xu[n + i] = fb_normalise(twin + FB_TWIN_U_SCALE, i, inputs[i]);
  }
  fb_twin_advance(twin, std::vector(xu).data(), xu.data(), nullptr);
  fb_twin_sense(twin, xu.data(), outputs.data(), nullptr);
  for (int i = 0; i < outputs.size(); ++i) {
    outputs[i] = fb_denormalise(twin + FB_TWIN_Y_SCALE, i, outputs[i]);
  }
}

}  // namespace

TestVectors RecordTestVectors(PolicyController& controller) {
  const Policy& policy = controller.policy();
  const int m = policy.signature.inputs.size(), p = policy.signature.outputs.size();
  const std::vector<fb_table> twin =
      policy.twin ? ViewTables(policy.twin->tables) : std::vector<fb_table>();
  TestVectors vectors{kSamples, std::vector<double>(kSamples * p),
                      std::vector<double>((kSamples + 1) * m), Reference(policy)};
  const auto inputs = [&](int k) { return std::span(vectors.inputs).subspan(k * m, m); };
  for (int i = 0; i < m; ++i) {
    const Signal& input = policy.signature.inputs[i];
    const double usual = policy.twin ? twin[FB_TWIN_U_SCALE].at[i] : input.min;
    inputs(0)[i] = std::clamp(usual, input.min, input.max);
  }

  std::vector<double> xu(policy.twin ? policy.twin->states() + m : 0);
  controller.Reset();
  for (int k = 0; k < kSamples; ++k) {
    const std::span measured = std::span(vectors.measured).subspan(k * p, p);
    if (policy.twin)
      Respond(twin.data(), inputs(std::max(0, k - policy.twin->delay())), xu, measured);
    for (int i = 0; i < p; ++i) {
      const Signal& output = policy.signature.outputs[i];
      const bool valid = policy.twin && std::isfinite(measured[i]);
      measured[i] =
          valid ? std::clamp(measured[i], output.min, output.max) : output.min + output.span() / 2;
    }
    const std::span reference =
        std::span(vectors.reference).subspan(k * policy.tracks.size(), policy.reference_size());
    controller.Step({measured, inputs(k), reference}, inputs(k + 1));
  }
  return vectors;
}

}  // namespace flyball
