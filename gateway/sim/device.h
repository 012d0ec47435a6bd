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
  // Whether it sends anything unasked, once a period; and what.
  virtual bool announces() const { return false; }
  virtual std::string Announce() { return ""; }
};

// The device for each kind of ProtocolSpec. `protocol` outlives it.
std::unique_ptr<SimulatedDevice> MakeDeviceFor(Bench& bench, const ModbusSpec& protocol);
std::unique_ptr<SimulatedDevice> MakeDeviceFor(Bench& bench, const FirmwareSpec& protocol);
std::unique_ptr<SimulatedDevice> MakeDeviceFor(Bench& bench, const TemplateSpec& protocol);
std::unique_ptr<SimulatedDevice> MakeDeviceFor(Bench& bench, const TclabSpec& protocol);

}  // namespace flyball
