// Recordings as a fit sees them: normalised, cleaned and cut into pieces.
#pragma once

#include <span>
#include <vector>

#include "control/learning/data/segment.h"

namespace flyball {

// Samples that are predicted in one run, from a state of their own.
struct Piece {
  int begin = 0;
  int end = 0;
  int origin = 0;  // Its segment's first sample, which stands in for the inputs before it.
  double magnification = 1;  // Of its errors, so that runs of different lengths can share a fit.

  int size() const { return end - begin; }
};

// All segments end to end.
struct Signals {
  // Errors below `least_error` are not to matter. Smooth outputs get that much noise, so that no
  // twin comes to rely on a cleaner sensor than any rig has.
  Signals(std::span<const Segment> segments, double least_error);

  std::vector<Segment> Segments() const;

  Matrix u, y;
  Matrix u_scale, y_scale;  // Offsets, then scales.
  Matrix clip;              // Each sensor's lowest, then its highest reading.
  Eigen::Array<bool, Eigen::Dynamic, Eigen::Dynamic>
      trusted;  // False for spikes and stuck readings.
  double least_error;
  std::vector<Piece> extents;  // Of the segments.
};

// Columns of a dataset are its pieces' samples, piece after piece.
struct Dataset {
  // At most about `limit` samples, where the outputs move most. Each segment's first `skipped` are
  // left out, since delayed inputs from before it drive them.
  static Dataset Choose(const Signals& signals, int limit, int skipped);

  int size() const { return weights.size(); }
  int LongestPiece() const;
  // The same columns, in pieces of at most `length`.
  Dataset Split(int length) const;
  // All but the columns from `begin` up to `end`.
  Dataset Without(int begin, int end) const;
  // The first `length` columns of each piece.
  Dataset Heads(int length) const;
  // Gives no weight to the last fifth of each of a few blocks.
  Dataset HoldOut() const;
  // The inputs that act in each column, and the outputs.
  Matrix Inputs(int delay) const;
  Matrix Outputs() const;

  const Signals* signals = nullptr;
  std::vector<Piece> pieces;
  Vector weights;  // Of each column's errors in a fit.
};

}  // namespace flyball
