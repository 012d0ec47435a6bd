// Open descriptors as messages on a Unix socket.
#pragma once

#include <optional>
#include <span>

namespace flyball {

inline constexpr std::size_t kMostDescriptorsAtOnce = 253;  // Linux's limit.

// Sends copies of any number up to that, in one message. It neither allocates nor waits.
bool SendDescriptors(int socket, std::span<const int> descriptors) noexcept;

// Waits for a message of one descriptor, or of none, which gives −1. Nothing if the sender has
// gone.
std::optional<int> ReceiveDescriptor(int socket) noexcept;

}  // namespace flyball
