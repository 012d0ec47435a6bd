#pragma once

#include "client/logs/log.h"

namespace flyball {

absl::StatusOr<std::unique_ptr<Log>> OpenTextLog(const std::string& path,
                                                 const LogOptions& options);

}  // namespace flyball
