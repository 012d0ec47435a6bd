#include "gateway/sim/outlet.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <pty.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace flyball {
namespace {

constexpr char kWayOut[] = " Add --listen-any --write-rig FILE, and give that FILE to flyball.";
constexpr char kTerminals[] = "/dev/pts/";

}  // namespace

absl::Status Outlet::Plug() { return link_.is_serial() ? OpenTerminal() : Listen(); }

absl::Status Outlet::Listen() {
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(link_.port)};
  inet_pton(AF_INET, link_.host == "localhost" ? "127.0.0.1" : link_.host.c_str(),
            &address.sin_addr);
  if (ntohl(address.sin_addr.s_addr) >> 24 != IN_LOOPBACKNET) {
    return absl::InvalidArgumentError(
        absl::StrCat("The simulator listens only on 127.0.0.1, not on ", link_.host, ".", kWayOut));
  }
  descriptor_ = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
  const int on = 1;
  setsockopt(descriptor_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(descriptor_, generic, size) != 0 || listen(descriptor_, SOMAXCONN) != 0) {
    return absl::UnavailableError(absl::StrCat("Cannot listen on ", link_.address(), ": ",
                                               std::strerror(errno), ".", kWayOut));
  }
  getsockname(descriptor_, generic, &size);
  link_.port = ntohs(address.sin_port);
  return absl::OkStatus();
}

absl::Status Outlet::OpenTerminal() {
  termios raw{};
  cfmakeraw(&raw);
  if (openpty(&descriptor_, &terminal_, nullptr, &raw, nullptr) != 0) {
    return absl::UnavailableError(
        absl::StrCat("Cannot make a pseudo-terminal: ", std::strerror(errno), "."));
  }
  fcntl(descriptor_, F_SETFL, O_NONBLOCK);
  std::string& device = link_.serial.device;
  if (device.empty()) {
    device = ptsname(descriptor_);
    return absl::OkStatus();
  }
  // Only what a simulator left behind is replaced, and no real port is ever impersonated.
  if (std::error_code error; !device.starts_with("/dev/")) {
    if (std::filesystem::read_symlink(device, error).string().starts_with(kTerminals))
      unlink(device.c_str());
    linked_ = symlink(ptsname(descriptor_), device.c_str()) == 0;
  }
  if (linked_) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("The simulator cannot take the place of ", device, ".", kWayOut));
}

void Outlet::Unplug() {
  if (std::exchange(linked_, false)) unlink(link_.serial.device.c_str());
  if (link_.serial.device.starts_with(kTerminals)) link_.serial.device.clear();
  for (int* descriptor : {&descriptor_, &terminal_}) {
    if (*descriptor >= 0) close(std::exchange(*descriptor, -1));
  }
}

absl::StatusOr<std::string> Outlet::Rewire(const RigFile& file) const {
  const std::string device =
      absl::StrReplaceAll(link_.serial.device, {{"\\", "\\\\"}, {"\"", "\\\""}});
  const std::string address =
      link_.is_serial() ? absl::StrCat("device = \"", device, "\"\n")
                        : absl::StrCat("host = \"", link_.host, "\"\nport = ", link_.port, "\n");
  std::string text;
  bool in_link = false;
  for (const absl::string_view line :
       absl::StrSplit(absl::StripTrailingAsciiWhitespace(file.text), '\n')) {
    const absl::string_view key =
        absl::StripAsciiWhitespace(line.substr(0, line.find_first_of("=#")));
    if (absl::StartsWith(key, "[")) in_link = key == "[link]";
    if (in_link && (key == "host" || key == "port" || key == "device")) continue;
    absl::StrAppend(&text, line, "\n", key == "[link]" ? address : "");
  }
  const absl::StatusOr<RigFile> rewired = ParseRigFile(text, "");
  if (rewired.ok() && rewired->link->address() == link_.address()) return text;
  return absl::InvalidArgumentError("--write-rig needs a rig file in which [link] is a heading.");
}

}  // namespace flyball
