#include "gateway/monitor/pulse_train.h"

#include <algorithm>

namespace flyball {

PulseTrain::PulseTrain(const Input& input, double period_s, int delay, Pulse pulse) noexcept
    : input_(&input), period_s_(period_s), delay_(delay), pulse_(pulse) {
  WidenForRate();
}

double PulseTrain::Drive(double command, double applied, double reading, bool yield) noexcept {
  const double height = pulse_.height * input_->span();
  if (age_ == 0) {
    if (yield) return command;
    level_ = std::clamp(command, input_->min, input_->max);
    const auto towards = [&](int sign) {
      return std::clamp(level_ + sign * height, input_->min, input_->max);
    };
    target_ = towards(pulse_.sign);
    if (std::abs(target_ - level_) < height / 3) target_ = towards(-pulse_.sign);
    lowest_ = highest_ = reading;
    area_ = 0;
  } else if (!std::isnan(target_)) {
    area_ += std::abs(applied - level_) / input_->span();
  }
  lowest_ = std::min(lowest_, reading);
  highest_ = std::max(highest_, reading);
  // A controller starts from the input that it finds, so the pulse is taken back for it.
  const bool pulsing = age_ < pulse_.width;
  const bool back = age_ >= 2 * pulse_.width || std::abs(applied - level_) < height / 10;
  ++age_;
  if (yield || (!pulsing && back)) target_ = NAN;
  return std::isnan(target_) ? command : pulsing ? target_ : level_;
}

void PulseTrain::NextRound(Result result) noexcept {
  previous_ = result;
  ++round_;
  age_ = 0;
  pulse_.sign = -pulse_.sign;
  if (pulse_.height < 0.75) {
    pulse_.height = std::min(1.0, 2 * pulse_.height);
  } else {
    pulse_.width *= 2;
  }
  WidenForRate();
}

void PulseTrain::WidenForRate() noexcept {
  const double slew_s = pulse_.height * input_->span() / input_->max_rate.value_or(INFINITY);
  pulse_.width = std::max<double>(pulse_.width, std::min(slew_s / period_s_, 1e6));
}

}  // namespace flyball
