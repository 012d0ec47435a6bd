#pragma once

#include <csignal>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <string>

#include "gateway/sim/device.h"
#include "gateway/sim/faults.h"
#include "gateway/sim/outlet.h"

namespace flyball {

struct SimulatorOptions {
  BenchOptions bench;
  std::multimap<double, std::string> faults;  // By seconds after the first write.
  bool commands = false;                      // Faults also come on standard input.
};

// Serves a simulated rig on one thread, with the timing and the faults of a real link.
class Simulator {
 public:
  Simulator(const RigFile& file, SimulatorOptions options, Outlet& outlet);

  absl::Status CheckFaults() const;
  // Returns once `stop` is set.
  absl::Status Run(const volatile std::sig_atomic_t& stop);

 private:
  struct Peer {
    int descriptor;
    std::string received;
    std::deque<std::pair<Instant, std::string>> sending;  // In order, each piece at its time.
    Instant last_sent;
  };

  absl::Status FollowPlug();
  void RunSchedule();
  Instant NextEvent() const;
  void ReadCommands();
  bool Receive(Peer& peer);
  void Reply(Peer& peer, const std::string& request);
  void Queue(Peer& peer, std::string_view bytes, Instant start);
  void SendDue(Peer& peer);

  const RigFile& file_;
  SimulatorOptions options_;
  Outlet& outlet_;
  Bench bench_;
  std::unique_ptr<SimulatedDevice> device_;
  const double byte_time_s_;
  Faults faults_;
  std::list<Peer> peers_;
  std::string typed_;
  Instant next_announcement_;
};

}  // namespace flyball
