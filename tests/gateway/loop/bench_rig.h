// A first-order rig behind a fake link, on a fake clock.
#pragma once

#include <cmath>
#include <functional>
#include <vector>

#include "gateway/loop/pacer.h"

namespace flyball {

class FakeClock : public Clock {
 public:
  Instant Now() noexcept override { return now; }
  void SleepUntil(Instant instant) noexcept override { now = instant; }

  Instant now;
};

// y⁺ = y + (100 (u − load) − y) / kLag
class FakeLink : public Link {
 public:
  static constexpr double kLag = 30;

  FakeLink() { written.reserve(100'000); }

  LinkError Read(Instant deadline, std::span<double> outputs) noexcept override {
    read_by = deadline;
    outputs[0] = sensor(reads++, level);
    if (outputs.size() > 1) outputs[1] = second_sensor(reads - 1);
    return std::isnan(outputs[0]) ? LinkError::kTimeout : LinkError::kNone;
  }
  LinkError Write(Instant deadline, std::span<const double> commands,
                  std::span<double> applied) noexcept override {
    applied[0] = std::round(commands[0] * 1000) / 1000;
    if (!acknowledges(commands[0], deadline)) return LinkError::kTimeout;
    written.push_back(applied[0]);
    level += (100 * (applied[0] - load) - level) / kLag;
    return LinkError::kNone;
  }

  absl::Status Connect(Instant) override { return absl::OkStatus(); }
  void Adopt(int) override {}
  int descriptor() const noexcept override { return -1; }
  std::span<const double> raw() const noexcept override { return {}; }
  std::string Explain() const override { return ""; }
  double cycle_time_s() const noexcept override { return 0; }
  void Trace(FrameTracer) override {}

  std::function<double(int read, double level)> sensor = [](int, double level) { return level; };
  std::function<double(int read)> second_sensor;
  std::function<bool(double command, Instant deadline)> acknowledges = [](double, Instant) {
    return true;
  };
  double level = 0;
  double load = 0;
  int reads = 0;
  Instant read_by;
  std::vector<double> written;
};

class Scripted : public Controller {
 public:
  explicit Scripted(std::function<double(int step)> command) : command_(std::move(command)) {}

  void Reset() noexcept override { step_ = 0; }
  void Step(const Observation&, std::span<double> command) noexcept override {
    command[0] = command_(step_++);
  }

 private:
  std::function<double(int)> command_;
  int step_ = 0;
};

inline Pilot Holding(double value) {
  return {std::make_unique<Scripted>([=](int) { return value; })};
}

inline ReferenceWindow::Entry Setpoint(double value) {
  return {*Reference::Constant(value), {0, 100}};
}

struct BenchRig {
  BenchRig() {
    file.rig = {"bench", 0.02, {{{"heat", "", 0, 1}, 0.0}}, {{{"level", "", -50, 120}}}};
    file.rig.task.tracks = {{0, 10, 70}};
    file.link.emplace();
  }

  void Start(Pilot pilot, std::optional<std::int64_t> samples, double setpoint = 40) {
    LoopPlan plan = {.pilot = std::move(pilot), .tracks = file.rig.task.tracks};
    plan.references.push_back(Setpoint(setpoint));
    loop.emplace(file, link, *clock, std::move(plan));
    pacer.emplace(*loop, *clock, Pace{file.rig.period_s, samples, speed}, check_in);
  }

  // Returns the fault that ends the run, if one does.
  Fault Run(Pilot pilot, std::int64_t samples, double setpoint = 40) {
    Start(std::move(pilot), samples, setpoint);
    pacer->Run();
    return loop->supervisor().trip().fault;
  }

  std::vector<Sample> Recorded() {
    std::vector<Sample> samples;
    for (Sample sample; loop->ring().Pop(sample);) samples.push_back(sample);
    return samples;
  }

  RigFile file;
  FakeLink link;
  FakeClock time;
  Clock* clock = &time;
  double speed = 1;
  std::atomic<Instant> check_in;
  std::optional<ControlLoop> loop;
  std::optional<Pacer> pacer;
};

}  // namespace flyball
