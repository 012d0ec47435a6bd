// Drives a Link one call at a time, so that tests in Python can play the device.
//
// Usage: link_shell RIG. Each line of standard input is "connect SECONDS", "read", "write U...",
// "readback", "safe SECONDS", "adopt DESCRIPTOR" or "cycle". Each answer is a line of tab-separated
// fields: the outcome, the values, the number of allocations, and the explanation.
#include <cmath>
#include <iostream>
#include <sstream>
#include <vector>

#include "control/rig/number.h"
#include "gateway/links/link.h"
#include "tests/support/allocations.h"

namespace flyball {
namespace {

constexpr const char* kOutcomes[] = {"ok",          "lagging",     "no-value", "timeout",
                                     "unavailable", "bad-reply",   "refused",  "ignored",
                                     "intruded",    "disconnected"};

void Answer(const absl::Status& status) {
  std::cout << (status.ok() ? "ok" : absl::StatusCodeToString(status.code())) << "\t\t0\t"
            << status.message() << std::endl;
}

void Answer(const Link& link, const std::vector<double>& values,
            const std::function<LinkError()>& call) {
  LinkError error = LinkError::kNone;
  const int allocations = CountAllocations([&] { error = call(); });
  std::cout << kOutcomes[static_cast<int>(error)] << "\t";
  for (const double value : values) std::cout << FormatNumber(value) << " ";
  std::cout << "\t" << allocations << "\t" << link.Explain() << std::endl;
}

void Obey(const std::string& line, const Rig& rig, Link& link) {
  std::istringstream words(line);
  std::string command;
  words >> command;
  std::vector<double> numbers, outputs(rig.outputs.size()), applied(rig.inputs.size());
  for (std::string word; words >> word;) numbers.push_back(std::stod(word));
  if (command == "connect") return Answer(link.Connect(After(numbers[0])));
  if (command == "safe") return Answer(WriteSafeValues(link, rig, After(numbers[0])));
  if (command == "read")
    return Answer(link, outputs, [&] { return link.Read(After(60), outputs); });
  if (command == "write")
    return Answer(link, applied, [&] { return link.Write(After(60), numbers, applied); });
  if (command == "readback") {
    std::vector<double> actual(applied.size(), NAN);
    return Answer(link, actual, [&] { return link.ReadBack(After(60), actual, applied); });
  }
  if (command == "adopt") link.Adopt(numbers[0]);
  Answer(link, {link.cycle_time_s()}, [] { return LinkError::kNone; });
}

}  // namespace
}  // namespace flyball

int main(int, char** words) {
  using flyball::Answer;
  const absl::StatusOr<flyball::RigFile> file = flyball::ReadRigFile(words[1]);
  const auto link = file.ok() ? flyball::MakeLink(*file) : file.status();
  Answer(link.status());
  for (std::string line; link.ok() && std::getline(std::cin, line);)
    flyball::Obey(line, file->rig, **link);
}
