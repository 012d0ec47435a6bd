#include "control/learning/identification/predictor.h"

#include <algorithm>
#include <cmath>

#include "control/learning/identification/loss.h"
#include "control/learning/numerics/parallel.h"
#include "control/rig/random.h"
#include "control/runtime/kernels/twin.h"

// The loops below are compiled twice, and the loader picks the version for the processor.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define FLYBALL_VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default"), flatten))
#else
#define FLYBALL_VECTORISED
#endif

namespace flyball {
namespace {

using Values = std::vector<double>;
using Lanes [[gnu::vector_size(32), gnu::aligned(8), gnu::may_alias]] = double;
constexpr int kLanes = 4;
constexpr int kStride = 4 * kLanes;  // Rows of derivatives are padded to a multiple of this.

constexpr int kBatches = 8;        // Groups of pieces, each of which is a task.
constexpr int kBlockRows = 384;    // Rows of J that go to BLAS at once.
constexpr int kSettlingRows = 24;  // All of these enter JᵀJ, since they fix the first state.

// out = Σ weights[i]·(row i of `rows`)
inline void Combine(double* out, const double* weights, const double* rows, int count, int width) {
  for (int at = 0; at < width; at += kStride) {
    Lanes a{}, b{}, c{}, d{};
    for (int i = 0; i < count; ++i) {
      const Lanes* row = reinterpret_cast<const Lanes*>(rows + i * width + at);
      a += weights[i] * row[0];
      b += weights[i] * row[1];
      c += weights[i] * row[2];
      d += weights[i] * row[3];
    }
    Lanes* to = reinterpret_cast<Lanes*>(out + at);
    to[0] = a, to[1] = b, to[2] = c, to[3] = d;
  }
}

// y += a·x
inline void AddScaled(double* y, double a, const double* x, int count) {
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    *reinterpret_cast<Lanes*>(y + i) += a * *reinterpret_cast<const Lanes*>(x + i);
  }
  for (; i < count; ++i) y[i] += a * x[i];
}

// One evaluation of a layer, with what its derivatives need.
class LayerPass {
 public:
  explicit LayerPass(const Layer& layer)
      : L_(layer.L.data()),
        O_(layer.O.data()),
        H_(layer.H.data()),
        rows_(layer.L.rows()),
        width_(layer.L.cols()),
        units_(layer.units()),
        values_(units_),
        slopes_(units_) {}

  int size() const { return (rows_ + units_) * width_ + rows_ * units_; }

  // z ends in a one.
  void Apply(const double* z, double* out) {
    for (int j = 0; j < units_; ++j) {
      values_[j] = fb_twin_unit(fb_dot(H_ + j * width_, z, width_), &slopes_[j]);
    }
    for (int i = 0; i < rows_; ++i) {
      out[i] = fb_dot(L_ + i * width_, z, width_) + fb_dot(O_ + i * units_, values_.data(), units_);
    }
  }

  // ∂out[i]/∂z for the first `count` of z.
  void Slope(int i, int count, double* slope) const {
    for (int k = 0; k < count; ++k) {
      double sum = L_[i * width_ + k];
      for (int j = 0; j < units_; ++j) sum += O_[i * units_ + j] * slopes_[j] * H_[j * width_ + k];
      slope[k] = sum;
    }
  }

  // Adds ∂out[i]/∂(L, O, H) to `row`.
  void AddDerivative(int i, const double* z, double* row) const {
    AddScaled(row + i * width_, 1, z, width_);
    row += rows_ * width_;
    AddScaled(row + i * units_, 1, values_.data(), units_);
    row += rows_ * units_;
    for (int j = 0; j < units_; ++j) {
      AddScaled(row + j * width_, O_[i * units_ + j] * slopes_[j], z, width_);
    }
  }

 private:
  const double *L_, *O_, *H_;
  int rows_, width_, units_;
  Values values_, slopes_;
};

// The predictor on one piece.
struct Walk {
  Walk(const Model& model, const Dataset& data, int index)
      : model(model),
        signals(*data.signals),
        piece(data.pieces[index]),
        n(model.states()),
        m(model.inputs()),
        p(model.outputs()),
        advance(model.advance),
        sense(model.sense),
        xu(n + m + 1, 1),
        x(n + 1, 1),
        next(model.starts.col(index).begin(), model.starts.col(index).end()),
        error(p) {}

  // Moves on to sample k.
  void Step(int k) {
    for (int i = 0; i < n; ++i) x[i] = xu[i] = next[i];
    const double* u = &signals.u(0, std::max(k - model.delay, piece.origin));
    for (int i = 0; i < m; ++i) xu[n + i] = u[i];
    sense.Apply(x.data(), error.data());
    advance.Apply(xu.data(), next.data());
    for (int i = 0; i < p; ++i) {
      const double reading = signals.y(i, k), predicted = error[i] + fb_dot(&model.D(i, 0), u, m);
      const bool both_clipped = std::min(predicted, reading) >= signals.clip(1, i) ||
                                std::max(predicted, reading) <= signals.clip(0, i);
      error[i] = signals.trusted(i, k) && !both_clipped ? reading - predicted : 0;
    }
    for (int i = 0; i < n; ++i) next[i] += fb_dot(&model.K(i, 0), error.data(), p);
  }

  const Model& model;
  const Signals& signals;
  const Piece piece;
  const int n, m, p;
  LayerPass advance, sense;
  Values xu, x, next, error;
};

FLYBALL_VECTORISED void RunPiece(Walk& walk, double* states, double* errors) {
  for (int k = walk.piece.begin; k < walk.piece.end; ++k) {
    walk.Step(k);
    for (int i = 0; i < walk.n; ++i) *states++ = walk.x[i];
    for (int i = 0; i < walk.p; ++i) *errors++ = walk.piece.magnification * walk.error[i];
  }
}

// Sums JᵀJ and Jᵀe, row by row.
class Accumulator {
 public:
  Accumulator(int size, int width)
      : curvature_(Matrix::Zero(size, size)),
        descent_(Vector::Zero(width)),
        block_(width, kBlockRows) {}

  void AddDescent(const double* row, double scale) {
    AddScaled(descent_.data(), scale, row, descent_.size());
  }

  void AddCurvature(const double* row, double weight) {
    const double root = std::sqrt(weight);
    Combine(block_.col(filled_).data(), &root, row, 1, block_.rows());
    if (++filled_ == kBlockRows) Flush();
  }

  const Matrix& Curvature() {
    Flush();
    return curvature_;
  }
  const Vector& descent() const { return descent_; }

 private:
  [[gnu::noinline]] void Flush() {
    curvature_ += Gram(block_.topLeftCorner(curvature_.rows(), filled_));
    filled_ = 0;
  }

  Matrix curvature_;
  Vector descent_;
  Matrix block_;
  int filled_ = 0;
};

// Carries S = ∂x/∂(weights, first state) along a piece:
//
//   J = (∂y/∂x) S + ∂y/∂weights,   S⁺ = (∂x⁺/∂x) S − K J + ∂x⁺/∂weights.
//
// `rows` holds S above J, and `spare` is as large.
FLYBALL_VECTORISED void DifferentiatePiece(Walk& walk, const double* weights, const double* noise,
                                           double share, int width, double* rows, double* spare,
                                           double* slope, Accumulator& sums) {
  const int n = walk.n, m = walk.m, p = walk.p;
  const int sense_at = walk.advance.size(), gain_at = sense_at + walk.sense.size();
  const int feedthrough_at = gain_at + n * p;
  Random random(walk.piece.begin);
  for (int step = 0; step < walk.piece.size(); ++step) {
    walk.Step(walk.piece.begin + step);
    const double chance = step < kSettlingRows ? 1 : share;
    for (int i = 0; i < p; ++i) {
      double* J = rows + (n + i) * width;
      const double error = walk.error[i];
      if (error == 0) {
        std::fill_n(J, width, 0.0);
        continue;
      }
      walk.sense.Slope(i, n, slope);
      Combine(J, slope, rows, n, width);
      walk.sense.AddDerivative(i, walk.x.data(), J + sense_at);
      AddScaled(J + feedthrough_at + i * m, 1, &walk.xu[n], m);
      if (weights[step] == 0) continue;
      const double deviation = noise[i] / walk.piece.magnification;
      const double weight =
          weights[step] / (deviation * std::max(deviation, std::abs(error) / kOutlier));
      sums.AddDescent(J, weight * error);
      if (random.Uniform() < chance) sums.AddCurvature(J, weight / chance);
    }
    for (int i = 0; i < n; ++i) {
      double* S = spare + i * width;
      walk.advance.Slope(i, n, slope);
      for (int j = 0; j < p; ++j) slope[n + j] = -walk.model.K(i, j);
      Combine(S, slope, rows, n + p, width);
      walk.advance.AddDerivative(i, walk.xu.data(), S);
      AddScaled(S + gain_at + i * p, 1, walk.error.data(), p);
    }
    std::swap(rows, spare);
    // The first state's influence dies away, and subnormal numbers are slow.
    for (int i = 0; step % 32 == 0 && i < n * width; ++i) {
      if (std::abs(rows[i]) < 1e-60) rows[i] = 0;
    }
  }
}

// Calls task(batch, piece, its first column) for every piece, in order within a batch.
void ForEachPiece(const Dataset& data, const Context& context,
                  const std::function<void(int, int, int)>& task) {
  const int count = data.pieces.size(), batches = std::min(count, kBatches);
  ParallelFor(context, batches, [&](int batch) {
    for (int index = 0, column = 0; index < count; column += data.pieces[index++].size()) {
      if (index % batches == batch) task(batch, index, column);
    }
  });
}

}  // namespace

Trajectory Predict(const Model& model, const Dataset& data, const Context& context) {
  Trajectory run{Matrix(model.states(), data.size()), Matrix(model.outputs(), data.size())};
  ForEachPiece(data, context, [&](int, int index, int column) {
    Walk walk(model, data, index);
    RunPiece(walk, &run.states(0, column), &run.errors(0, column));
  });
  return run;
}

Matrix Bounded(const Matrix& errors) {
  return errors.unaryExpr([](double error) { return std::abs(error) < 1e3 ? error : 1e3; });
}

NormalEquations Linearise(const Model& model, const Dataset& data, const Vector& noise,
                          double share, const Context& context) {
  const int n = model.states(), p = model.outputs(), size = model.size();
  const int width = (size + n + kStride - 1) / kStride * kStride;
  NormalEquations total{Matrix::Zero(size, size), Vector::Zero(size)};
  std::vector<NormalEquations> batches(std::min<int>(data.pieces.size(), kBatches), total);
  total.starts.resize(data.pieces.size());
  ForEachPiece(data, context, [&](int batch, int index, int column) {
    Walk walk(model, data, index);
    Values rows((n + p) * width), spare(rows.size()), slope(n + p);
    for (int i = 0; i < n; ++i) rows[i * width + size + i] = 1;
    Accumulator sums(size + n, width);
    DifferentiatePiece(walk, &data.weights[column], noise.data(), share, width, rows.data(),
                       spare.data(), slope.data(), sums);
    const Matrix& curvature = sums.Curvature();
    batches[batch].curvature += curvature.topLeftCorner(size, size);
    batches[batch].descent += sums.descent().head(size);
    total.starts[index] = {curvature.bottomRows(n), sums.descent().segment(size, n)};
  });
  for (const NormalEquations& batch : batches) {
    total.curvature += batch.curvature;
    total.descent += batch.descent;
  }
  return total;
}

}  // namespace flyball
