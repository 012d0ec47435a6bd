// A model laid out for vector instructions.
#pragma once

#include <algorithm>
#include <cmath>

#include "control/learning/identification/dataset.h"
#include "control/learning/identification/lanes.h"
#include "control/learning/identification/model.h"

namespace flyball {

// Both layers as one. With z = [x; u; 1], and the advance layer's units first,
//
//   [x⁺ − Ke; y] = M [z; s(Hz)].
//
// A step keeps its values in a record: z, s(Hz), the units' slopes, M's product, and e.
struct Network {
  explicit Network(const Model& model);

  // Fills `record` for sample k of the piece, and moves x on. x has room for Padded(n) values.
  // An error is zero where the reading says nothing.
  void Step(const Signals& signals, const Piece& piece, int k, double* x, double* record) const {
    for (int at = 0; at < n; at += kLanes) CopyLanes(x + at, record + at);
    for (int i = 0; i < m; ++i) record[n + i] = signals.Acting(i, piece, k, delay);
    record[n + m] = 1;
    for (int at = 0; at < units; at += kLanes) {
      double a[kLanes], slope[kLanes];
      SumLanes<1>(a, 0, {units_at, record, 1, H.data() + at, Padded(units)});
      for (int l = 0; l < kLanes; ++l) {
        const double inverse = 1 / std::sqrt(1 + a[l] * a[l]);
        a[l] *= inverse;
        slope[l] = inverse * inverse * inverse;
      }
      CopyLanes(a, record + units_at + at);
      CopyLanes(slope, record + slopes_at + at);
    }
    double *next = record + next_at, *errors = record + errors_at;
    for (int at = 0; at < n + p; at += kLanes) {
      SumLanes<1>(next + at, 0, {units_at + units, record, 1, M.data() + at, Padded(n + p)});
    }
    for (int i = 0; i < p; ++i) {
      const double reading = signals.y(i, k), predicted = next[n + i];
      const bool both_clipped = std::min(predicted, reading) >= signals.clip(1, i) ||
                                std::max(predicted, reading) <= signals.clip(0, i);
      errors[i] = signals.trusted(i, k) && !both_clipped ? reading - predicted : 0;
    }
    for (int at = 0; at < n; at += kLanes) {
      CopyLanes(next + at, x + at);
      SumLanes<1, true>(x + at, 0, {corrected ? p : 0, errors, 1, K.data() + at, Padded(n)});
    }
  }

  const int n, m, p, units, delay;
  const bool corrected;  // Whether K is not zero.
  const int units_at, slopes_at, next_at, errors_at, record_size;
  const LaneBuffer H, M, K;  // Column by column, each padded.
};

}  // namespace flyball
