#pragma once

#include <grpcpp/support/sync_stream.h>

#include <set>
#include <stop_token>
#include <string>

#include "absl/status/status.h"
#include "control/rig/rig_file.h"
#include "flyball/v1/gateways.grpc.pb.h"
#include "storage/spool.h"

namespace flyball {

// Takes the spool to a server. Each run is offered first, and one that the server does not take
// stays in the spool. An entry leaves it only once the server has stored it, and the server ignores
// a repeat, so each is stored exactly once. For one thread.
class Courier {
 public:
  using Stream = grpc::ClientReaderWriter<v1::Delivery, v1::Acknowledgement>;

  // With `adopt`, the server is given the runs of other servers too.
  Courier(const RigFile& file, Spool& spool, bool adopt)
      : file_(file), spool_(spool), adopt_(adopt) {}

  // Waits until there is something to deliver. False after `stop`.
  absl::StatusOr<bool> AwaitWork(const std::stop_token& stop);
  // Returns OK when the stream fails, and after `stop`.
  absl::Status Deliver(Stream& stream, const v1::Hello& hello, const std::stop_token& stop);

 private:
  v1::Delivery::Offer OfferOf(const Spool::Parcel& parcel, const v1::Delivery& first) const;
  void Keep(const std::string& run_key, const std::string& refusal);

  const RigFile& file_;
  Spool& spool_;
  const bool adopt_;
  std::set<std::string> reported_;  // The runs whose refusal is in the log.
};

}  // namespace flyball
