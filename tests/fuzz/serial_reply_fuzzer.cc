// Whatever a serial device sends, readings are finite or NaN and applied values stay within their
// limits. The first byte picks the protocol, and whether replies are given valid checksums; the
// rest are the replies, separated by 0xFE.
#include <sys/socket.h>
#include <unistd.h>

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gateway/links/line_text.h"
#include "gateway/links/link.h"
#include "gateway/links/modbus_frame.h"

namespace flyball {
namespace {

constexpr char kSignals[] = R"(name = "fuzz"
period_s = 1
input = [{ name = "Q1", min = 0, max = 100, safe = 0, modbus = { address = 0 } }]
output = [{ name = "T1", min = 0, max = 9, modbus = { table = "holding", address = 1, type = "float32" } },
          { name = "T2", min = 0, max = 9, modbus = { table = "coil", address = 0 } }]
[link]
device = ""
baud = 12000000
timeout_s = 1e-6
)";

constexpr const char* kLinks[] = {
    "protocol = 'modbus-rtu'",
    "protocol = 'modbus-rtu'\nfunction_23 = true\nsingle_writes = true",
    "protocol = 'serial-line'",
    "protocol = 'tclab'",
    R"(protocol = "serial-line"
       read = [{ request = "?", reply = "{}T={T1} {} C" }, { reply = "{T2},{}" }]
       write = [{ request = "P {Q1}", reply = "OK {Q1}" }])",
};

std::vector<RigFile> ParseRigs() {
  std::vector<RigFile> files;
  for (const char* link : kLinks)
    files.push_back(ParseRigFile(absl::StrCat(kSignals, link), "").value());
  return files;
}

std::string WithChecksum(const LinkSpec& link, std::string_view request, std::string_view reply) {
  if (std::holds_alternative<ModbusSpec>(link.protocol))
    return std::string(ModbusFrame::ForRtu(reply).bytes());
  return std::string(LineText().Text(TakeWord(request)).Text(" ").Text(reply).Seal().text());
}

void Converse(const RigFile& file, bool checksums, std::string_view replies) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) != 0) std::abort();
  const std::unique_ptr<Link> link = MakeLink(file).value();
  link->Adopt(ends[0]);
  link->Trace([&](bool sent, std::string_view request) {
    if (!sent) return;
    const std::string_view reply = replies.substr(0, replies.find('\xFE'));
    replies.remove_prefix(std::min(reply.size() + 1, replies.size()));
    const std::string bytes =
        checksums ? WithChecksum(*file.link, request, reply) : std::string(reply);
    send(ends[1], bytes.data(), bytes.size(), MSG_NOSIGNAL);
  });
  if (replies.size() % 4 == 0) link->Connect(Now()).IgnoreError();
  for (int tick = 0; tick < 3 && !replies.empty(); ++tick) {
    double outputs[2], applied[1];
    const double commands[] = {42};
    link->Read(After(1), outputs);
    link->Write(After(1), commands, applied);
    link->ReadBack(After(1), applied, applied);
    link->Explain();
    if (std::isinf(outputs[0]) || std::isinf(outputs[1]) || !(applied[0] >= 0 && applied[0] <= 100))
      std::abort();
  }
  close(ends[1]);
}

}  // namespace
}  // namespace flyball

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::vector<flyball::RigFile> files = flyball::ParseRigs();
  if (size == 0) return 0;
  flyball::Converse(files[data[0] / 2 % files.size()], data[0] % 2 == 1,
                    {reinterpret_cast<const char*>(data) + 1, size - 1});
  return 0;
}
