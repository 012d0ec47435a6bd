#pragma once

#include <string_view>

#include "gateway/links/wire.h"

namespace flyball {

// Whole lines from a wire, ended by CR or LF. Empty ones are skipped, and a part stays until its
// end arrives.
class ReplyReader {
 public:
  explicit ReplyReader(Wire& wire) : wire_(wire) {}

  // `line` is valid until the next call. Looks at the port once even if `deadline` has passed.
  LinkError Next(Instant deadline, std::string_view& line) noexcept;

  bool has_partial_line() const noexcept { return !wire_.port().received().empty(); }
  // The line now arriving has lost some bytes, and is to be skipped.
  void SpoilLine() noexcept { spoilt_ = true; }

 private:
  Wire& wire_;
  bool spoilt_ = false;
};

}  // namespace flyball
