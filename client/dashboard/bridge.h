// The page's way to the server: the gRPC API as JSON, with the user's own credentials.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/api/connection.h"
#include "client/cli/json.h"

namespace flyball {

// `method` is such as "Runs/List". It has no streams, which would each hold one of a browser's six
// connections, and of the admin's calls it has only WhoAmI.
absl::StatusOr<Json> CallAsJson(const Connection& server, const std::string& method,
                                const std::string& request);

}  // namespace flyball
