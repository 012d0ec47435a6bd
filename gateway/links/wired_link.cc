#include "gateway/links/wired_link.h"

#include <algorithm>
#include <cmath>
#include <thread>
#include <utility>

namespace flyball {
namespace {

// Long enough for a simulator that has just been started, or the last gateway's guardian.
constexpr double kOpenPatienceS = 1;
constexpr double kRetryS = 0.02;

}  // namespace

WiredLink::WiredLink(const RigFile& file)
    : rig_(file.rig),
      spec_(*file.link),
      wire_(spec_),
      raw_inputs_(rig_.inputs.size()),
      raw_outputs_(rig_.outputs.size(), NAN) {}

absl::Status WiredLink::Connect(Instant deadline) {
  const Instant last_open = std::min(deadline, After(kOpenPatienceS));
  absl::Status failure;
  bool answered = false;
  do {
    Port& port = wire_.port();
    if (!port.is_open()) identified_ = false;
    if (const absl::Status opened = port.is_open() ? absl::OkStatus() : port.Open(deadline);
        !opened.ok()) {
      if (failure.ok() || Now() < deadline) failure = opened;
      if (Now() >= last_open) break;
    } else if (const LinkError error = Greet(deadline); error == LinkError::kNone) {
      identified_ = true;
      return absl::OkStatus();
    } else if (error == LinkError::kBadReply || error == LinkError::kRefused) {
      // It may be a banner, so keep asking; but a wrong answer says more than a later silence.
      identified_ = false;
      answered = true;
      failure = absl::FailedPreconditionError(Explain() + " No command was sent.");
    } else if (!answered) {
      failure = absl::UnavailableError(Explain());
    }
    std::this_thread::sleep_until(std::min(deadline, After(kRetryS)));
  } while (Now() < deadline);
  return failure;
}

bool WiredLink::needs_handshake() const noexcept {
  return spec_.is_serial() ? descriptor() < 0 : spec_.modbus.identity && !identified_;
}

void WiredLink::Adopt(int descriptor) {
  wire_.port().Adopt(descriptor);
  identified_ = inherited_ = descriptor >= 0;
}

int WiredLink::descriptor() const noexcept {
  return spec_.is_serial() && identified_ ? wire_.port().descriptor() : -1;
}

LinkError WiredLink::Admit() noexcept {
  if (std::exchange(inherited_, false)) Inherit();
  return needs_handshake() ? wire_.Fail(LinkError::kDisconnected) : LinkError::kNone;
}

LinkError WiredLink::Read(Instant deadline, std::span<double> outputs) noexcept {
  std::ranges::fill(raw_outputs_, NAN);
  LinkError error = Admit();
  if (error == LinkError::kNone) error = ReadRaw(deadline, raw_outputs_);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Channel& channel = spec_.outputs[i];
    outputs[i] = channel.FromRaw(raw_outputs_[i]);
    if (std::isfinite(outputs[i]) && std::ranges::count(channel.no_value, raw_outputs_[i]) == 0)
      continue;
    outputs[i] = NAN;
    if (error == LinkError::kNone) error = wire_.Fail(LinkError::kNoValue, rig_.outputs[i].name);
  }
  return error;
}

LinkError WiredLink::Write(Instant deadline, std::span<const double> commands,
                           std::span<double> applied) noexcept {
  for (std::size_t i = 0; i < commands.size(); ++i) raw_inputs_[i] = Quantise(i, commands[i]);
  LinkError error = Admit();
  if (error == LinkError::kNone) error = WriteRaw(deadline, raw_inputs_);
  for (std::size_t i = 0; i < applied.size(); ++i) {
    applied[i] =
        std::clamp(spec_.inputs[i].FromRaw(raw_inputs_[i]), rig_.inputs[i].min, rig_.inputs[i].max);
  }
  return error;
}

double WiredLink::Quantise(int input, double command) const noexcept {
  const Input& limits = rig_.inputs[input];
  const Channel& channel = spec_.inputs[input];
  const double a = channel.ToRaw(limits.min), b = channel.ToRaw(limits.max);
  const double low = std::min(a, b), high = std::max(a, b);
  const double raw =
      std::clamp(channel.ToRaw(std::isfinite(command) ? command : *limits.safe), low, high);
  if (channel.modbus.type == RegisterType::kFloat64) return raw;
  if (channel.modbus.type == RegisterType::kFloat32) {
    const float nearest = raw;
    if (nearest >= low && nearest <= high) return nearest;
    return std::nextafter(nearest, nearest < low ? INFINITY : -INFINITY);
  }
  constexpr double kSlack = 1e-6;  // Of a step: 0.3 / 0.1 is just below 3.
  const double steps = std::pow(10, channel.decimals);
  const double nearest = std::max(std::round(raw * steps), std::ceil(low * steps - kSlack));
  return std::min(nearest, std::floor(high * steps + kSlack)) / steps + 0.0;  // Never −0.
}

}  // namespace flyball
