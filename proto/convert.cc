#include "proto/convert.h"

#include <unicode/utf8.h>

#include <algorithm>

namespace flyball {
namespace {

void Write(const Signal& signal, v1::Signal& out) {
  out.set_name(signal.name);
  out.set_unit(signal.unit);
  out.set_min(signal.min);
  out.set_max(signal.max);
}

void Write(const Input& input, v1::Signal& out) {
  Write(static_cast<const Signal&>(input), out);
  if (input.safe) out.set_safe(*input.safe);
  if (input.max_rate) out.set_max_rate(*input.max_rate);
  out.mutable_levels()->Add(input.levels.begin(), input.levels.end());
  out.set_min_hold_s(input.min_hold_s);
  if (input.ideal_weight > 0) out.set_ideal(input.ideal);
  out.set_ideal_weight(input.ideal_weight);
}

void Write(const Output& output, v1::Signal& out) {
  Write(static_cast<const Signal&>(output), out);
  if (output.band_min) out.set_band_min(*output.band_min);
  if (output.band_max) out.set_band_max(*output.band_max);
  out.set_disturbance(output.disturbance);
  out.set_wraps(output.wraps);
  out.set_every_s(output.every_s);
}

Input ReadInput(const v1::Signal& s) {
  Input input{{s.name(), s.unit(), s.min(), s.max()}};
  if (s.has_safe()) input.safe = s.safe();
  if (s.has_max_rate()) input.max_rate = s.max_rate();
  input.levels.assign(s.levels().begin(), s.levels().end());
  input.min_hold_s = s.min_hold_s();
  input.ideal = s.ideal();
  input.ideal_weight = s.ideal_weight();
  return input;
}

Output ReadOutput(const v1::Signal& s) {
  Output output{{s.name(), s.unit(), s.min(), s.max()}};
  if (s.has_band_min()) output.band_min = s.band_min();
  if (s.has_band_max()) output.band_max = s.band_max();
  output.disturbance = s.disturbance();
  output.wraps = s.wraps();
  output.every_s = s.every_s();
  return output;
}

void Write(const Plot& plot, v1::Plot& out) {
  out.set_title(plot.title);
  out.set_x_label(plot.x_label);
  out.set_y_label(plot.y_label);
  out.mutable_x()->Add(plot.x.begin(), plot.x.end());
  out.set_logarithmic(plot.logarithmic);
  for (const Series& series : plot.series) {
    v1::Plot::Series& added = *out.add_series();
    added.set_name(series.name);
    added.mutable_y()->Add(series.y.begin(), series.y.end());
  }
}

}  // namespace

v1::Signature ToProto(const Signature& signature) {
  v1::Signature out;
  out.set_rig_name(signature.rig_name);
  out.set_period_s(signature.period_s);
  for (const Input& input : signature.inputs) Write(input, *out.add_inputs());
  for (const Output& output : signature.outputs) Write(output, *out.add_outputs());
  return out;
}

Signature FromProto(const v1::Signature& signature) {
  Signature out = {signature.rig_name(), signature.period_s()};
  for (const v1::Signal& input : signature.inputs()) out.inputs.push_back(ReadInput(input));
  for (const v1::Signal& output : signature.outputs()) out.outputs.push_back(ReadOutput(output));
  return out;
}

TrackList ToProto(const std::vector<Track>& tracks) {
  TrackList out;
  for (const Track& track : tracks) {
    v1::Track& added = *out.Add();
    added.set_output(track.output);
    added.set_min(track.min);
    added.set_max(track.max);
    added.set_weight(track.weight);
  }
  return out;
}

std::vector<Track> FromProto(const TrackList& tracks) {
  std::vector<Track> out;
  for (const v1::Track& t : tracks) out.push_back({t.output(), t.min(), t.max(), t.weight()});
  return out;
}

v1::Figure ToProto(const Figure& figure) {
  v1::Figure out;
  out.set_name(figure.name);
  out.set_value(figure.value);
  out.set_unit(figure.unit);
  return out;
}

v1::Report ToProto(const Report& report) {
  v1::Report out;
  for (const Figure& figure : report.figures) *out.add_figures() = ToProto(figure);
  for (const std::string& note : report.notes) out.add_notes(note);
  for (const std::string& warning : report.warnings) out.add_warnings(warning);
  for (const Plot& plot : report.plots) Write(plot, *out.add_plots());
  return out;
}

v1::Verdict ToProto(const Verdict& verdict) {
  v1::Verdict out;
  out.set_accepted(verdict.accepted);
  out.set_reason(verdict.reason);
  return out;
}

Verdict FromProto(const v1::Verdict& verdict) { return {verdict.accepted(), verdict.reason()}; }

google::protobuf::Timestamp ToProto(absl::Time time) {
  const timespec parts = absl::ToTimespec(time);
  google::protobuf::Timestamp out;
  out.set_seconds(parts.tv_sec);
  out.set_nanos(static_cast<int>(parts.tv_nsec));
  return out;
}

absl::Time FromProto(const google::protobuf::Timestamp& time) {
  return absl::FromUnixSeconds(time.seconds()) + absl::Nanoseconds(time.nanos());
}

std::string ValidUtf8(const std::string& text) {
  std::string out = text;
  const int size = static_cast<int>(text.size());
  for (int next = 0; next < size;) {
    const int start = next;
    UChar32 character = 0;
    U8_NEXT(text.data(), next, size, character);
    if (character < 0) std::fill(out.begin() + start, out.begin() + next, '?');
  }
  return out;
}

}  // namespace flyball
