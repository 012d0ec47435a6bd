#include "control/learning/identification/normal_equations.h"

#include <cblas.h>

#include <algorithm>
#include <cstdint>

#include "control/learning/identification/sensitivity.h"
#include "control/learning/numerics/parallel.h"

namespace flyball {
namespace {

constexpr int kBlockRows = 256;  // Rows of J that go to BLAS at once.
constexpr int kMostTasks = 4;
constexpr double kTaskProducts = 1e5;  // Weights times samples. Fewer do not pay for a thread.

// Part of a piece, differentiated as if it had a first state of its own.
struct Part {
  int piece, task;
  Sensitivity::Stretch stretch;
  Matrix end;        // [S; eᵀJ]
  Matrix curvature;  // The first state's rows of JᵀJ.
};

// Gives each task an equal run of columns, so that one long piece keeps several threads busy.
std::vector<Part> Divide(const Dataset& data, const Trajectory& run, int settling, int tasks) {
  const int quota = (data.size() + tasks - 1) / tasks;
  std::vector<Part> parts;
  for (int i = 0, column = 0; i < data.pieces.size(); ++i) {
    const Piece& whole = data.pieces[i];
    for (Piece piece = whole; piece.begin < whole.end; piece.begin = piece.end) {
      piece.end = std::min(whole.end, piece.begin + quota - column % quota);
      parts.push_back({i,
                       column / quota,
                       {piece, &run.states(0, column), &data.weights[column],
                        settling - (piece.begin - whole.begin)}});
      column += piece.size();
    }
  }
  return parts;
}

// Differentiates a task's parts, and returns the lower triangle of their JᵀJ for the weights.
Matrix DifferentiateParts(Sensitivity sensitivity, int n, int task, std::vector<Part>& parts) {
  const int width = sensitivity.variables(), size = width - n;
  Matrix curvature = Matrix::Zero(size, size), rows(width, kBlockRows);
  int filled = 0;
  const auto flush = [&] {
    cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, size, filled, 1, rows.data(), width, 1,
                curvature.data(), std::max(size, 1));
    filled = 0;
  };
  for (Part& part : parts) {
    if (part.task != task) continue;
    part.curvature.setZero(n, width);
    int first = filled;
    const auto couple = [&] {
      const auto own = rows.middleCols(first, filled - first);
      part.curvature += ProductTranspose(own.bottomRows(n), own);
      first = 0;
    };
    part.end = sensitivity.Differentiate(part.stretch, [&] {
      if (filled == kBlockRows) {
        couple();
        flush();
      }
      return &rows(0, filled++);
    });
    couple();
  }
  flush();
  return curvature;
}

// Adds a later part of a piece. Its own first state is not free, but moves by S, so its rows of J
// are [J_w 0] + J_x S. Moves S on to the part's end.
void Chain(const Part& part, Matrix& S, NormalEquations& total) {
  const int n = S.rows(), size = S.cols() - n;
  NormalEquations::Start& start = total.starts[part.piece];
  // JᵀJ gains SᵀU + UᵀS.
  Matrix U = Product(part.curvature.rightCols(n), S) / 2;
  U.leftCols(size) += part.curvature.leftCols(size);
  cblas_dsyr2k(CblasColMajor, CblasLower, CblasTrans, size, n, 1, S.data(), n, U.data(), n, 1,
               total.curvature.data(), std::max(size, 1));
  start.curvature += TransposeProduct(S.rightCols(n), U) + TransposeProduct(U.rightCols(n), S);
  Matrix end = Product(part.end.rightCols(n), S);
  end.leftCols(size) += part.end.leftCols(size);
  total.descent += end.row(n).head(size);
  start.descent += end.row(n).tail(n);
  S = end.topRows(n);
}

}  // namespace

NormalEquations Linearise(const Model& model, const std::vector<int>& free, const Dataset& data,
                          const Trajectory& run, const Vector& noise, double share,
                          const Context& context) {
  const int n = model.states(), size = free.size();
  const int tasks = 1.0 * model.size() * data.size() < kTaskProducts ? 1 : kMostTasks;
  // The first few samples fix the first state, so none of them may be left out.
  std::vector<Part> parts = Divide(data, run, 3 * (1 + n / model.outputs()), tasks);
  std::vector<Matrix> curvatures(tasks);
  ParallelFor(context, tasks, [&](int task) {
    curvatures[task] =
        DifferentiateParts({model, free, *data.signals, noise, share}, n, task, parts);
  });
  NormalEquations total{std::move(curvatures[0]), Vector::Zero(size)};
  for (int task = 1; task < tasks; ++task) total.curvature += curvatures[task];
  Matrix S;
  for (Part& part : parts) {
    if (part.piece < total.starts.size()) {
      Chain(part, S, total);
      continue;
    }
    total.descent += part.end.row(n).head(size);
    total.starts.push_back({std::move(part.curvature), part.end.row(n).tail(n)});
    S = part.end.topRows(n);
  }
  return total;
}

}  // namespace flyball
