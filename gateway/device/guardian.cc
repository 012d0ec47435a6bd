#include "gateway/device/guardian.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "control/rig/status.h"
#include "gateway/device/device.h"
#include "gateway/links/link.h"
#include "gateway/loop/real_time.h"

namespace flyball {
namespace {

// Longer than a gateway lives that fails to reach the device.
constexpr double kTakeOverS = 6;
constexpr int kPollMs = 50;
// Counting its own polls, and not the time, the guardian is not misled when the whole machine
// pauses.
constexpr int kOverduePolls = 10;

static_assert(std::atomic<Instant>::is_always_lock_free);

// A byte, with room for a descriptor.
struct HoldMessage {
  char byte = 0;
  iovec data = {&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header = {
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)};
};

// So that a signal meant for the gateway, by its group, terminal or name, leaves this process be.
void StandApart(std::span<char*> arguments) {
  setsid();
  for (char* argument : arguments) std::memset(argument, 0, std::strlen(argument));
  constexpr char kName[] = "flyball-guard";
  const char* const end = arguments.back();
  if (end - arguments.front() >= sizeof(kName))
    std::memcpy(arguments.front(), kName, sizeof(kName));
  prctl(PR_SET_NAME, kName);
  const Descriptor null(open("/dev/null", O_RDWR));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null.get(), stream);
}

// Returns once the gateway's process has gone, with its claim on the device if it had one.
Descriptor Watch(pid_t gateway, int line, const Guardian::Shared& shared, bool serial, Link& link) {
  Descriptor claim;
  for (int overdue = 0;;) {
    pollfd event = {line, POLLIN};
    if (poll(&event, 1, shared.armed ? kPollMs : 5 * kPollMs) > 0) {
      HoldMessage message;
      if (recvmsg(line, &message.header, 0) <= 0) return claim;
      int hold = -1;
      if (const cmsghdr* rights = CMSG_FIRSTHDR(&message.header))
        std::memcpy(&hold, CMSG_DATA(rights), sizeof(hold));
      if (serial) {
        link.Adopt(hold);
      } else {
        claim = Descriptor(hold);
      }
      continue;
    }
    overdue = Now() > shared.check_in.load() ? overdue + 1 : 0;
    if (overdue >= kOverduePolls && getppid() == gateway) kill(gateway, SIGKILL);
  }
}

// Needs the folder's lock and the claim, so that no other gateway's run can be on.
bool MakeSafe(const RigFile& file, const GatewayFolder& folder, Link& link, double allowance_s) {
  const auto write = [&] { return WriteSafeValues(link, file.rig, After(allowance_s)).ok(); };
  if (!write()) return false;
  std::this_thread::sleep_for(kStragglerTime);
  if (!write()) return false;
  if (absl::StatusOr<local::Memory> memory = folder.Recall(); memory.ok()) {
    memory->set_unsafe(false);
    folder.Remember(*memory).IgnoreError();
  }
  return true;
}

// Lets go of the lock and the claim between attempts, so that another gateway can take over.
void KeepTrying(const RigFile& file, const GatewayFolder& folder, Link& link) {
  const Instant end = After(kLingeringS);
  for (Instant last_turn = Now(); Now() < std::min(end, After(kTakeOverS, last_turn));) {
    std::this_thread::sleep_for(std::chrono::milliseconds(kPollMs));
    if (!folder.exists()) return;
    const absl::StatusOr<Descriptor> lock = folder.Lock(0), claim = ClaimDevice(*file.link, 0);
    if (!lock.ok() || !claim.ok()) {
      link.Adopt(-1);  // The other needs the port.
      continue;
    }
    const absl::StatusOr<local::Memory> memory = folder.Recall();
    if (!memory.ok() || !memory->unsafe() || MakeSafe(file, folder, link, kGuardianAttemptS))
      return;
    last_turn = Now();
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Guardian>> Guardian::Start(const RigFile& file,
                                                          const GatewayFolder& folder,
                                                          Descriptor& lock,
                                                          std::span<char*> arguments) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Link> link, MakeLink(file));
  int ends[2];
  void* memory =
      mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
    return FileError("start", "the guardian");
  }
  Descriptor ours(ends[0]);
  const Descriptor theirs(ends[1]);
  Shared* const shared = new (memory) Shared;
  const pid_t gateway = getpid(), child = fork();
  if (child < 0) return FileError("start", "the guardian");
  if (child > 0) return std::unique_ptr<Guardian>(new Guardian(shared, std::move(ours)));

  ours = Descriptor();
  StandApart(arguments);
  UseRealTimePriority(kGuardianPriority);
  Descriptor claim = Watch(gateway, theirs.get(), *shared, file.link->is_serial(), *link);
  if (shared->armed && !MakeSafe(file, folder, *link, SafeWriteAllowance(file))) {
    lock = Descriptor();
    claim = Descriptor();
    KeepTrying(file, folder, *link);
  }
  _exit(0);
}

void Guardian::Share(int descriptor) noexcept {
  HoldMessage message;
  if (descriptor < 0) {
    message.header.msg_controllen = 0;
  } else {
    cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
    *rights = {
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof(descriptor));
  }
  sendmsg(line_.get(), &message.header, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool Guardian::alive() const noexcept {
  pollfd event = {line_.get(), POLLIN};
  return poll(&event, 1, 0) <= 0;
}

}  // namespace flyball
