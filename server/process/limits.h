// What the server lets its peers use. docs/api.md states these limits.
#pragma once

namespace grpc {
class ServerBuilder;
}

namespace flyball {

void SetLimits(grpc::ServerBuilder& builder);

}  // namespace flyball
