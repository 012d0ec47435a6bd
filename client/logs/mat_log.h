#pragma once

#include "client/logs/log.h"

namespace flyball {

bool HasMatExtension(const std::string& path);

// Vectors and matrices of one length become columns, also from inside structures.
absl::StatusOr<std::unique_ptr<Log>> OpenMatLog(const std::string& path);

}  // namespace flyball
