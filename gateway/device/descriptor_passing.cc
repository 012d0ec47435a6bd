#include "gateway/device/descriptor_passing.h"

#include <sys/socket.h>

#include <cstring>

namespace flyball {
namespace {

// A byte, with room for descriptors.
struct Parcel {
  char byte = 0;
  iovec data = {&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(kMostDescriptorsAtOnce * sizeof(int))] = {};
  msghdr header = {
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)};
};

}  // namespace

bool SendDescriptors(int socket, std::span<const int> descriptors) noexcept {
  Parcel parcel;
  const std::size_t bytes = descriptors.size_bytes();
  parcel.header.msg_controllen = bytes == 0 ? 0 : CMSG_SPACE(bytes);
  if (cmsghdr* rights = CMSG_FIRSTHDR(&parcel.header)) {
    *rights = {.cmsg_len = CMSG_LEN(bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), descriptors.data(), bytes);
  }
  return sendmsg(socket, &parcel.header, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

std::optional<int> ReceiveDescriptor(int socket) noexcept {
  Parcel parcel;
  if (recvmsg(socket, &parcel.header, 0) <= 0) return std::nullopt;
  int descriptor = -1;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&parcel.header))
    std::memcpy(&descriptor, CMSG_DATA(rights), sizeof(descriptor));
  return descriptor;
}

}  // namespace flyball
