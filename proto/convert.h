// Between the API's messages and control/'s plain types.
#pragma once

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "control/rig/report.h"
#include "control/rig/rig.h"
#include "control/runtime/signature.h"
#include "flyball/v1/common.pb.h"

namespace flyball {

using TrackList = google::protobuf::RepeatedPtrField<v1::Track>;

v1::Signature ToProto(const Signature& signature);
Signature FromProto(const v1::Signature& signature);

TrackList ToProto(const std::vector<Track>& tracks);
std::vector<Track> FromProto(const TrackList& tracks);

v1::Figure ToProto(const Figure& figure);
v1::Report ToProto(const Report& report);

v1::Verdict ToProto(const Verdict& verdict);
Verdict FromProto(const v1::Verdict& verdict);

google::protobuf::Timestamp ToProto(absl::Time time);
absl::Time FromProto(const google::protobuf::Timestamp& time);

// With "?" for each byte that is not UTF-8. A message with such a byte in a string cannot be
// parsed, so pass file names and devices' replies through this.
std::string ValidUtf8(const std::string& text);

}  // namespace flyball
