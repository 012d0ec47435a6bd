#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/process.h"

namespace flyball {

// A flyball-gateway process whose standard input ends when this object, or this program, does.
class GatewayChild {
 public:
  static absl::StatusOr<std::unique_ptr<GatewayChild>> Start(std::vector<std::string> arguments);
  // Gives it a few seconds to deliver its spool and end.
  ~GatewayChild();

  // Its standard output, until that ends with `last` or, if `last` is empty, until it exits. If it
  // fails, gives its message, with a code that matches its exit status.
  absl::StatusOr<std::string> Read(const std::string& last = "");

 private:
  explicit GatewayChild(std::unique_ptr<Child> child) : child_(std::move(child)) {}

  const std::unique_ptr<Child> child_;
};

}  // namespace flyball
