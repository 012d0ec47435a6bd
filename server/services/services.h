// The API's services. A handler passes the gate, calls one collaborator and maps the status.
#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <memory>

#include "flyball/v1/admin.pb.h"
#include "proto/status.h"
#include "server/access/gate.h"
#include "server/jobs/job_queue.h"
#include "server/rigs/fleet.h"
#include "storage/store.h"

namespace grpc {
class Service;
}

namespace flyball {

// What the services work with.
struct Backend {
  std::filesystem::path home;
  Store& store;
  Gate& gate;
  Fleet& fleet;
  JobQueue& jobs;
  // The address and the certificate of the TCP listener, for new tokens. Empty if there is none.
  std::function<v1::Credentials()> listener;
  std::atomic<std::uint64_t> delivered_samples = 0;
};

std::unique_ptr<grpc::Service> MakeAdminService(Backend& backend);
std::unique_ptr<grpc::Service> MakeDatasetsService(Backend& backend);
std::unique_ptr<grpc::Service> MakeGatewaysService(Backend& backend);
std::unique_ptr<grpc::Service> MakeHistoryService(Backend& backend);
std::unique_ptr<grpc::Service> MakeJobsService(Backend& backend);
std::unique_ptr<grpc::Service> MakeModelsService(Backend& backend);
std::unique_ptr<grpc::Service> MakeRigsService(Backend& backend);
std::unique_ptr<grpc::Service> MakeRunsService(Backend& backend);

// What a streaming handler returns when a write fails.
inline absl::Status ClientLeft() { return absl::CancelledError("The client has left."); }

}  // namespace flyball
