#include "control/runtime/signal_layer.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "control/rig/actuator.h"
#include "control/runtime/kernels/signals.h"

namespace flyball {
namespace {

void AddRow(Table& table, std::vector<double> row) {
  row.resize(table.cols);
  table.values.insert(table.values.end(), row.begin(), row.end());
  ++table.rows;
}

Table Sensors(const Policy& policy) {
  Table table = {"signal_sensors", 0, FB_SENSOR_COLUMNS};
  const std::vector<Output>& outputs = policy.signature.outputs;
  if (std::ranges::all_of(outputs, [](const Output& y) { return y.wraps + y.every_s == 0; }))
    return table;
  for (const Output& output : outputs) {
    AddRow(table, {output.wraps, AngleCentre(output, table.rows, policy.tracks),
                   std::round(output.every_s / policy.signature.period_s)});
  }
  return table;
}

Table Tracks(const Policy& policy) {
  Table table = {"signal_tracks", 0, 2};
  const auto wraps = [&](const Track& t) { return policy.signature.outputs[t.output].wraps > 0; };
  if (std::ranges::none_of(policy.tracks, wraps)) return table;
  for (const Track& track : policy.tracks)
    AddRow(table, {1.0 * track.output, policy.preview + 1.0});
  return table;
}

Table Steps(const Signature& signature) {
  Table table = {"signal_steps", 0, FB_STEP_LEVELS};
  if (std::ranges::none_of(signature.inputs, &Input::stepped)) return table;
  for (const Input& input : signature.inputs)
    table.cols = std::max<int>(table.cols, FB_STEP_LEVELS + input.levels.size());
  for (const Input& input : signature.inputs) {
    std::vector<double> row = {1.0 * Actuator(input, signature.period_s).hold(), input.min,
                               input.max, 1.0 * input.levels.size()};
    row.insert(row.end(), input.levels.begin(), input.levels.end());
    AddRow(table, std::move(row));
  }
  return table;
}

Table Ideals(const Signature& signature) {
  Table table = {"signal_ideals", 0, FB_IDEAL_COLUMNS};
  if (std::ranges::none_of(signature.inputs, &Input::ideal_weight)) return table;
  for (const Input& u : signature.inputs)
    AddRow(table, {u.ideal, u.ideal_weight / (u.span() * u.span()), u.min, u.max});
  return table;
}

}  // namespace

double AngleCentre(const Output& output, int index, std::span<const Track> tracks) {
  const auto track = std::ranges::find(tracks, index, &Track::output);
  return track == tracks.end() ? std::midpoint(output.min, output.max)
                               : std::midpoint(track->min, track->max);
}

std::vector<Table> SignalTables(const Policy& policy) {
  const Table ideals = Ideals(policy.signature);
  const int leaning = policy.lean.empty() ? 0 : ideals.rows;
  Table lean = {"signal_lean", leaning, leaning, policy.lean};
  lean.values.resize(leaning * leaning);
  return {Sensors(policy), Tracks(policy), Steps(policy.signature), ideals, lean};
}

SignalLayer::SignalLayer(const Policy& policy)
    : tables_(SignalTables(policy)),
      views_(ViewTables(tables_)),
      state_(StateSize<fb_signals_bind>(views_.data())) {}

void SignalLayer::Reset() noexcept {
  std::ranges::fill(state_, 0.0);
  started_ = false;
}

fb_sample SignalLayer::Before(const Observation& observation) noexcept {
  fb_sample sample = {observation.measured.data(), observation.applied.data(),
                      observation.reference.data(), !std::exchange(started_, true)};
  fb_memory memory = {state_.data()};
  const fb_signals signals = fb_signals_bind(views_.data(), &memory);
  fb_signals_before(&signals, &sample);
  return sample;
}

void SignalLayer::After(std::span<double> command) noexcept {
  fb_memory memory = {state_.data()};
  const fb_signals signals = fb_signals_bind(views_.data(), &memory);
  fb_signals_after(&signals, command.data());
}

}  // namespace flyball
