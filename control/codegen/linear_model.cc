#include "control/codegen/linear_model.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "control/rig/status.h"
#include "control/rig/suggest.h"

namespace flyball {
namespace {

constexpr int kMostStates = 4096;

Table Zeros(std::string name, int rows, int cols) {
  return {std::move(name), rows, cols, std::vector<double>(static_cast<std::size_t>(rows) * cols)};
}

double* Row(Table& table, int row) { return table.values.data() + row * table.cols; }
const double* Row(const Table& table, int row) { return table.values.data() + row * table.cols; }

// The twin at xu = [x; u], in its normalised units. Signals are the inputs, then the outputs.
struct Point {
  Point(const fb_table* twin, std::vector<double> at)
      : n(fb_twin_states(twin)), m(fb_twin_inputs(twin)), xu(std::move(at)), next(n) {
    const int p = fb_twin_outputs(twin);
    std::vector<double> C(p * n);
    AB = Zeros("", n, n + m);
    slopes = Zeros("", m + p, n + m);
    signals.resize(m + p);
    fb_twin_advance(twin, xu.data(), next.data(), AB.values.data());
    fb_twin_sense(twin, xu.data(), &signals[m], C.data());
    for (int i = 0; i < m; ++i) {
      signals[i] = xu[n + i];
      Row(slopes, i)[n + i] = 1;
    }
    for (int i = 0; i < p; ++i) {
      const double* D = twin[FB_TWIN_D].at + i * m;
      signals[m + i] += fb_dot(D, &xu[n], m);
      std::copy_n(D, m, std::copy_n(&C[i * n], n, Row(slopes, m + i)));
    }
  }

  int n, m;
  std::vector<double> xu, next, signals;
  Table AB, slopes;
};

// Gauss–Newton in short steps towards rest with each `wanted` signal at its value.
std::optional<Point> FindRest(const fb_table* twin, const std::map<int, double>& wanted) {
  const int size = fb_twin_states(twin) + fb_twin_inputs(twin);
  Point point(twin, std::vector<double>(size));
  double reach = 0.3;
  std::vector<double> last_step(size);
  for (int pass = 0; pass < 500; ++pass) {
    std::vector<double> normal(size * size), step(size);
    double worst = 0;
    const auto add_equation = [&](const double* slope, double residual) {
      const double norm = fb_dot(slope, slope, size) + 1e-24;
      for (int i = 0; i < size; ++i) fb_add_scaled(&normal[i * size], slope[i] / norm, slope, size);
      fb_add_scaled(step.data(), -residual / norm, slope, size);
      worst += residual * residual / norm;
    };
    for (int i = 0; i < point.n; ++i) {
      std::vector<double> slope(Row(point.AB, i), Row(point.AB, i + 1));
      slope[i] -= 1;
      add_equation(slope.data(), point.next[i] - point.xu[i]);
    }
    for (const auto& [i, value] : wanted)
      add_equation(Row(point.slopes, i), point.signals[i] - value);
    if (worst < 1e-20) return point;
    for (int i = 0; i < size; ++i) normal[i * size + i] += 1e-12;
    if (!fb_solve(normal.data(), step.data(), size, 1)) break;
    reach *= fb_dot(step.data(), last_step.data(), size) < 0 ? 0.5 : 1.1;
    const double length = std::sqrt(fb_dot(step.data(), step.data(), size));
    fb_add_scaled(point.xu.data(), std::min(1.0, reach / length), step.data(), size);
    point = Point(twin, point.xu);
    last_step = step;
  }
  return std::nullopt;
}

// The inputs, then the outputs, with the twin's scaling of each.
struct ScaledSignal : Signal {
  double offset, scale;
};

std::vector<ScaledSignal> SignalsOf(const Twin& twin) {
  std::vector<ScaledSignal> signals;
  const auto add = [&](const auto& list, const Table& scaling) {
    for (int i = 0; i < list.size(); ++i) {
      signals.push_back({list[i], Row(scaling, 0)[i], Row(scaling, 1)[i]});
    }
  };
  add(twin.signature.inputs, twin.tables[FB_TWIN_U_SCALE]);
  add(twin.signature.outputs, twin.tables[FB_TWIN_Y_SCALE]);
  return signals;
}

absl::StatusOr<std::map<int, double>> Normalised(const std::vector<ScaledSignal>& signals,
                                                 const std::map<std::string, double>& at) {
  std::vector<std::string> names;
  for (const Signal& signal : signals) names.push_back(signal.name);
  std::map<int, double> wanted;
  for (const auto& [name, value] : at) {
    const int i = std::ranges::find(names, name) - names.begin();
    if (i == names.size()) {
      return absl::InvalidArgumentError(
          absl::StrFormat("The twin has no signal \"%s\".%s", name, Suggest(name, names)));
    }
    wanted[i] = (value - signals[i].offset) / signals[i].scale;
  }
  return wanted;
}

StateSpace InEngineeringUnits(const Point& point, const std::vector<ScaledSignal>& signals) {
  const int n = point.n, m = point.m, p = signals.size() - m;
  StateSpace model{Zeros("A", n, n), Zeros("B", n, m), Zeros("C", p, n), Zeros("D", p, m)};
  const auto split = [&](const double* slope, double scale, double* on_x, double* on_u) {
    fb_add_scaled(on_x, scale, slope, n);
    for (int j = 0; j < m; ++j) on_u[j] = scale * slope[n + j] / signals[j].scale;
  };
  for (int i = 0; i < n; ++i) split(Row(point.AB, i), 1, Row(model.A, i), Row(model.B, i));
  for (int i = 0; i < p; ++i) {
    split(Row(point.slopes, m + i), signals[m + i].scale, Row(model.C, i), Row(model.D, i));
  }
  return model;
}

}  // namespace

absl::StatusOr<LinearModel> LineariseTwin(const Twin& twin,
                                          const std::map<std::string, double>& at) {
  const std::vector<ScaledSignal> signals = SignalsOf(twin);
  ASSIGN_OR_RETURN(const auto wanted, Normalised(signals, at));
  const std::optional<Point> point = FindRest(ViewTables(twin.tables).data(), wanted);
  if (!point) {
    return absl::InvalidArgumentError(
        "The twin has no point of rest with these values. Give no more values than the rig has "
        "inputs, and keep them inside the recorded range.");
  }
  LinearModel model{.undelayed = InEngineeringUnits(*point, signals), .delay = twin.delay()};
  for (int i = 0; const ScaledSignal& signal : signals) {
    const double value = signal.offset + signal.scale * point->signals[i];
    if (std::abs(value - std::clamp(value, signal.min, signal.max)) > 1e-6 * signal.span()) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "At that point of rest %s would be %g, outside its limits of %g to %g. Choose another.",
          signal.name, value, signal.min, signal.max));
    }
    (i++ < point->m ? model.u0 : model.y0).push_back(value);
  }
  return model;
}

absl::StatusOr<StateSpace> AbsorbDelay(const LinearModel& model) {
  const auto& [A, B, C, D] = model.undelayed;
  if (model.delay == 0) return model.undelayed;
  const int n = A.rows, m = B.cols, p = C.rows, size = n + m * model.delay;
  if (size > kMostStates) {
    return absl::InvalidArgumentError(
        absl::StrFormat("With its delay the model would have %d states, and the limit is %d. "
                        "Identify the twin at a "
                        "longer period.",
                        size, kMostStates));
  }
  StateSpace whole{Zeros("A", size, size), Zeros("B", size, m), Zeros("C", p, size),
                   Zeros("D", p, m)};
  for (int i = 0; i < n; ++i) std::copy_n(Row(B, i), m, std::copy_n(Row(A, i), n, Row(whole.A, i)));
  for (int i = 0; i < p; ++i) std::copy_n(Row(D, i), m, std::copy_n(Row(C, i), n, Row(whole.C, i)));
  for (int i = n; i < size - m; ++i) Row(whole.A, i)[i + m] = 1;
  for (int j = 0; j < m; ++j) Row(whole.B, size - m + j)[j] = 1;
  return whole;
}

}  // namespace flyball
