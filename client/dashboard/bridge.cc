#include "client/dashboard/bridge.h"

#include <google/protobuf/util/json_util.h>
#include <grpcpp/generic/generic_stub.h>

#include <future>

#include "client/gateway/rig_route.h"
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

constexpr std::chrono::seconds kPatience(120);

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
                  Message& response) {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kPatience);
  const std::string path = absl::StrCat("/", method.service()->full_name(), "/", method.name());
  const auto done = std::make_shared<std::promise<grpc::Status>>();
  grpc::TemplatedGenericStub<Message, Message>(server.channel())
      .UnaryCall(&context, path, {}, &request, &response,
                 [done](const grpc::Status& status) { done->set_value(status); });
  return server.Explain(done->get_future().get());
}

absl::StatusOr<Json> Stop(const Connection& server, const v1::RigRequest& request) {
  v1::Rig rig;
  rig.set_name(request.rig());
  rig.set_gateway_instance(request.gateway_instance());
  ASSIGN_OR_RETURN(const RigRoute route, RigRoute::To(server, rig));
  ASSIGN_OR_RETURN(const std::string run, route.Stop());
  return Json::Object({{"run", run}});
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

  if (method == "Rigs/Stop") return Stop(server, static_cast<v1::RigRequest&>(*input));
  RETURN_IF_ERROR(Call(server, *found, *input, *output));
  return Json(*output);
}

}  // namespace flyball
