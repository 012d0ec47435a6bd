#pragma once

#include <memory>
#include <optional>
#include <string>

#include "gateway/sim/bench.h"

namespace flyball {

// The device's end of a protocol.
class SimulatedDevice {
 public:
  virtual ~SimulatedDevice() = default;

  // Removes the first whole request from `received`, with any noise before it.
  virtual std::optional<std::string> TakeRequest(std::string& received) = 0;
  // Empty when the device keeps silent.
  virtual std::string Answer(const std::string& request) = 0;
  // What it sends unasked, once a period.
  virtual std::string Announce() { return ""; }
};

std::unique_ptr<SimulatedDevice> MakeModbusDevice(Bench& bench);
std::unique_ptr<SimulatedDevice> MakeLineDevice(Bench& bench);

}  // namespace flyball
