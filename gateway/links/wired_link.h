#pragma once

#include <vector>

#include "gateway/links/wire.h"

namespace flyball {

// What the protocols share: connecting, and turning raw values into engineering units and back.
class WiredLink : public Link {
 public:
  absl::Status Connect(Instant deadline) final;
  bool needs_handshake() const noexcept final;
  void Adopt(int descriptor) final;
  int descriptor() const noexcept final;
  LinkError Read(Instant deadline, std::span<double> outputs) noexcept final;
  LinkError Write(Instant deadline, std::span<const double> commands,
                  std::span<double> applied) noexcept final;
  std::span<const double> raw() const noexcept final { return raw_outputs_; }
  std::string Explain() const final { return wire_.Explain(); }
  void Trace(FrameTracer tracer) final { wire_.Trace(std::move(tracer)); }

 protected:
  explicit WiredLink(const RigFile& file);

  // One attempt at the handshake, which moves nothing.
  virtual LinkError Greet(Instant deadline) noexcept = 0;
  // The port has come from another process, which may have left a request unanswered.
  virtual void Inherit() noexcept {}
  // Sets the values that it can read; the others stay NaN.
  virtual LinkError ReadRaw(Instant deadline, std::span<double> raw) noexcept = 0;
  // May replace values by those that the device says it applied.
  virtual LinkError WriteRaw(Instant deadline, std::span<double> raw) noexcept = 0;

  // The nearest raw value that the wire can carry and that is within the input's limits.
  double Quantise(int input, double command) const noexcept;

  const Rig rig_;
  const LinkSpec spec_;
  Wire wire_;

 private:
  LinkError Admit() noexcept;

  // Nothing is sent to a device that may be another one until it has passed the handshake.
  bool identified_ = false;
  // The other process goes on using the port until this link's first Read or Write.
  bool inherited_ = false;
  std::vector<double> raw_inputs_, raw_outputs_;
};

std::unique_ptr<Link> MakeModbusLink(const RigFile& file);
std::unique_ptr<Link> MakeNativeLineLink(const RigFile& file);
std::unique_ptr<Link> MakeTemplateLink(const RigFile& file);

}  // namespace flyball
