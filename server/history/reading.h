// Reading the samples of runs and datasets back: in full, for a plot, or as a data report.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "flyball/v1/history.pb.h"
#include "storage/store.h"

namespace flyball {

absl::Status ReadSource(Store& store, const v1::ReadRequest& request,
                        absl::FunctionRef<absl::Status(const v1::ReadResponse&)> send);

absl::Status ViewSource(Database& db, const v1::ViewRequest& request, v1::Envelope& envelope);

absl::Status InspectSources(Store& store, const v1::InspectRequest& request, v1::Report& report);

}  // namespace flyball
