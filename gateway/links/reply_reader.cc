#include "gateway/links/reply_reader.h"

#include <utility>

namespace flyball {

LinkError ReplyReader::Next(Instant deadline, std::string_view& line) noexcept {
  Port& port = wire_.port();
  for (bool late = false;;) {
    for (std::size_t end; (end = port.received().find_first_of("\r\n")) != line.npos;) {
      line = port.received().substr(0, end);
      if (!line.empty()) wire_.Received(port.received().substr(0, end + 1));
      port.Consume(end + 1);
      if (!std::exchange(spoilt_, false) && !line.empty()) return LinkError::kNone;
    }
    if (std::exchange(late, Now() >= deadline)) return LinkError::kTimeout;
    const LinkError error = port.Receive(deadline);
    if (error == LinkError::kBadReply) {
      SpoilLine();
    } else if (error != LinkError::kNone) {
      return error;
    }
  }
}

}  // namespace flyball
