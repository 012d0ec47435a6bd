#include "client/dashboard/bridge.h"

#include <google/protobuf/util/json_util.h>
#include <grpcpp/generic/generic_stub.h>

#include <future>

#include "client/gateway/nearby_gateway.h"
#include "flyball/v1/admin.pb.h"
#include "flyball/v1/datasets.pb.h"
#include "flyball/v1/history.pb.h"
#include "flyball/v1/jobs.pb.h"
#include "flyball/v1/models.pb.h"
#include "flyball/v1/rigs.pb.h"
#include "flyball/v1/runs.pb.h"

namespace flyball {
namespace {

using google::protobuf::Message;
using google::protobuf::MethodDescriptor;
using namespace std::chrono_literals;

constexpr char kStop[] = "Rigs/Stop";

const MethodDescriptor* FindMethod(const std::string& name) {
  if (name == "Admin/WhoAmI") {
    return v1::Identity::descriptor()->file()->service(0)->FindMethodByName("WhoAmI");
  }
  for (const auto* type :
       {v1::Rig::descriptor(), v1::Run::descriptor(), v1::Job::descriptor(),
        v1::Model::descriptor(), v1::Dataset::descriptor(), v1::Lineage::descriptor()}) {
    const google::protobuf::ServiceDescriptor* service = type->file()->service(0);
    for (int i = 0; i < service->method_count(); ++i) {
      const MethodDescriptor* method = service->method(i);
      if (name == absl::StrCat(service->name(), "/", method->name()) &&
          !method->client_streaming() && !method->server_streaming()) {
        return method;
      }
    }
  }
  return nullptr;
}

std::unique_ptr<Message> NewMessage(const google::protobuf::Descriptor* type) {
  return std::unique_ptr<Message>(
      google::protobuf::MessageFactory::generated_factory()->GetPrototype(type)->New());
}

absl::Status Call(const Connection& server, const MethodDescriptor& method, const Message& request,
                  std::chrono::seconds patience, Message& response) {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + patience);
  const std::string path = absl::StrCat("/", method.service()->full_name(), "/", method.name());
  const auto done = std::make_shared<std::promise<grpc::Status>>();
  grpc::TemplatedGenericStub<Message, Message>(server.channel())
      .UnaryCall(&context, path, {}, &request, &response,
                 [done](const grpc::Status& status) { done->set_value(status); });
  return server.Explain(done->get_future().get());
}

// Like `flyball stop`, the button works without the server for a gateway of this user and machine.
bool StopNearby(const std::string& rig) {
  const absl::StatusOr<GatewayFolder> folder = GatewayFolder::For(rig);
  const std::optional<NearbyGateway> gateway =
      folder.ok() ? NearbyGateway::In(*folder) : std::nullopt;
  return gateway && gateway->Stop().ok();
}

}  // namespace

absl::StatusOr<Json> CallAsJson(const Connection& server, const std::string& method,
                                const std::string& request) {
  const MethodDescriptor* found = FindMethod(method);
  if (found == nullptr)
    return absl::UnimplementedError("The dashboard has no call " + method + ".");
  const std::unique_ptr<Message> input = NewMessage(found->input_type());
  const std::unique_ptr<Message> output = NewMessage(found->output_type());
  const auto parsed = google::protobuf::util::JsonStringToMessage(request, input.get());
  if (!parsed.ok()) return absl::InvalidArgumentError(std::string(parsed.message()));

  const absl::Status status = Call(server, *found, *input, method == kStop ? 2s : 120s, *output);
  const bool is_away = absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status);
  if (method == kStop && is_away && StopNearby(static_cast<v1::RigRequest&>(*input).rig())) {
    return Json::Object({});
  }
  if (!status.ok()) return status;
  return Json(*output);
}

}  // namespace flyball
