#include "gateway/device/actuators.h"

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <filesystem>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/sha256.h"
#include "control/rig/status.h"
#include "gateway/device/descriptor_passing.h"

namespace flyball {
namespace {

std::string UsualSpelling(const std::string& address) {
  const std::string plain(absl::StripPrefix(address, "::ffff:"));
  return plain == "::1" || plain == "::" || plain == "0.0.0.0" ? "127.0.0.1" : plain;
}

// The port's real path, or the host's name and each of its addresses.
std::set<std::string> DeviceNames(const LinkSpec& link) {
  if (link.is_serial()) {
    std::error_code unreadable;
    const std::filesystem::path path = std::filesystem::absolute(link.serial.device, unreadable);
    const std::filesystem::path real = weakly_canonical(path, unreadable);
    return {unreadable ? path : real};
  }
  std::set<std::string> names = {absl::AsciiStrToLower(absl::StripSuffix(link.host, "."))};
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(link.host.c_str(), nullptr, &hints, &found) != 0) return names;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    char text[NI_MAXHOST];
    if (getnameinfo(entry->ai_addr, entry->ai_addrlen, text, sizeof(text), nullptr, 0,
                    NI_NUMERICHOST) == 0)
      names.insert(UsualSpelling(text));
  }
  freeaddrinfo(found);
  return names;
}

bool Intersect(const std::set<std::string>& a, const std::set<std::string>& b) {
  return std::ranges::any_of(a, [&](const std::string& each) { return b.contains(each); });
}

std::set<std::string> ClaimNames(const LinkSpec& link) {
  if (link.is_serial()) return DeviceNames(link);
  std::set<std::string> names;
  for (const std::string& host : DeviceNames(link)) {
    for (const std::string& place : WrittenPlaces(link))
      names.insert(absl::StrCat(host, " ", link.port, " ", place));
  }
  return names;
}

// An abstract socket's name is taken for the whole machine, and is freed when its process dies.
absl::StatusOr<Descriptor> Bind(const std::string& name, const LinkSpec& link, Instant deadline) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  ("flyball-device-" + Sha256().Add(name).Finish())
      .copy(address.sun_path + 1, sizeof(address.sun_path) - 1);
  Descriptor bound(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  while (!bound || bind(bound.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0) {
    if (errno != EADDRINUSE) return FileError("claim the inputs at", link.address());
    if (Now() >= deadline) {
      return absl::FailedPreconditionError(absl::StrCat(
          "The device at ", link.address(),
          " is busy: another gateway on this machine drives its inputs. End that one first."));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return bound;
}

}  // namespace

std::set<std::string> WrittenPlaces(const LinkSpec& link) {
  std::set<std::string> places;
  for (const Channel& input : link.inputs)
    places.insert(input.written.begin(), input.written.end());
  return places;
}

bool SharePlaces(const LinkSpec& a, const LinkSpec& b) {
  return Intersect(WrittenPlaces(a), WrittenPlaces(b));
}

bool Conflict(const LinkSpec& a, const LinkSpec& b) {
  if (a.is_serial() != b.is_serial()) return false;
  if (!a.is_serial() && (a.port != b.port || !SharePlaces(a, b))) return false;
  return a.address() == b.address() || Intersect(DeviceNames(a), DeviceNames(b));
}

RigFile WithInputs(const RigFile& file, const std::function<bool(const LinkSpec&)>& keep) {
  RigFile part = file;
  if (!file.link->separate_inputs && keep(*file.link)) return part;
  part.rig.inputs.clear();
  part.link->inputs.clear();
  part.link->readbacks.clear();
  LinkSpec one = *file.link;
  for (int i = 0; i < file.rig.inputs.size() && one.separate_inputs; ++i) {
    one.inputs = {file.link->inputs[i]};
    if (!keep(one)) continue;
    part.rig.inputs.push_back(file.rig.inputs[i]);
    part.link->inputs.push_back(file.link->inputs[i]);
    part.link->readbacks.push_back(file.link->readbacks[i]);
  }
  return part;
}

absl::Status Claim::Take(const LinkSpec& link, Instant deadline) {
  // Every process takes names in the same order, so two never wait for each other.
  std::set<std::string> wanted = ClaimNames(link);
  std::erase_if(wanted, [&](const std::string& name) { return names_.contains(name); });
  std::vector<Descriptor> sockets;
  for (const std::string& name : wanted) {
    ASSIGN_OR_RETURN(sockets.emplace_back(), Bind(name, link, deadline));
  }
  if (int ends[2]; !holder_ && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
    holder_ = Descriptor(ends[0]);
    feed_ = Descriptor(ends[1]);
  }
  std::vector<int> parcel;
  for (const Descriptor& bound : sockets) {
    parcel.push_back(bound.get());
    if (parcel.size() < kMostDescriptorsAtOnce && &bound != &sockets.back()) continue;
    if (!SendDescriptors(feed_.get(), parcel))
      return FileError("claim the inputs at", link.address());
    parcel.clear();
  }
  names_.merge(wanted);
  return absl::OkStatus();
}

}  // namespace flyball
