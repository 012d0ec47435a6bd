#pragma once

#include <algorithm>
#include <array>
#include <tuple>
#include <vector>

#include "gateway/links/wire.h"

namespace flyball {

// The order of a link's requests, which lets none that goes unanswered keep the others from their
// turn. A unit is what can fall silent by itself: a device on a bus, or one command of a board.
class Turns {
 public:
  struct Request {
    int index = 0;
    int unit = 0;
    double silence_s = 0;  // Spent waiting for it since it was last answered.
  };

  explicit Turns(Wire& wire) : wire_(wire) {}

  // Calls `ask(index)` for each request, those that have been silent longest last. A unit that does
  // not answer is asked nothing more. Returns the worst error.
  template <typename Ask>
  LinkError Take(std::vector<Request>& requests, Instant deadline, Ask ask) noexcept {
    Sort(requests);
    LinkError worst = LinkError::kNone;
    for (int silent_unit = -1; Request & request : requests) {
      if (request.unit == silent_unit) continue;
      const Instant start = Now();
      if (silent_unit >= 0 && start >= deadline) break;
      const Wire::Failure earlier = wire_.failure();
      const LinkError error = ask(request.index);
      if (Note(request, error, ToSeconds(Now() - start))) silent_unit = request.unit;
      // A unit that another has left short of time is not the one to blame.
      const bool crowded_out = error == LinkError::kTimeout && Now() >= deadline &&
                               silence_s_[request.unit] < std::ranges::max(silence_s_);
      if (error == LinkError::kNone || crowded_out) wire_.Recall(earlier);
      worst = std::max(worst, error);
    }
    return worst;
  }

  // As Take, until one is answered, even by a refusal. Returns kNone then, or else the last error.
  template <typename Ask>
  LinkError TakeUntilAnswered(std::vector<Request>& requests, Instant deadline, Ask ask) noexcept {
    Sort(requests);
    LinkError error = LinkError::kNone;
    for (Request& request : requests) {
      const Instant start = Now();
      if (error != LinkError::kNone && start >= deadline) break;
      error = ask(request.index);
      if (!Note(request, error, ToSeconds(Now() - start))) return LinkError::kNone;
    }
    return error;
  }

  // About the longest that an answer has taken of late.
  double latency_s() const noexcept { return latency_s_; }

 private:
  void Sort(std::vector<Request>& requests) const noexcept {
    std::ranges::sort(requests, {}, [this](const Request& request) {
      return std::tuple(silence_s_[request.unit], request.unit, request.silence_s, request.index);
    });
  }

  // Returns whether the unit was silent.
  bool Note(Request& request, LinkError error, double taken_s) noexcept {
    const bool silent = IsUnanswered(error);
    request.silence_s = silent ? request.silence_s + taken_s : 0;
    silence_s_[request.unit] = silent ? silence_s_[request.unit] + taken_s : 0;
    if (!silent) latency_s_ = std::max(taken_s, latency_s_ / 2);
    return silent;
  }

  Wire& wire_;
  std::array<double, 256> silence_s_{};  // By unit.
  double latency_s_ = 0;
};

}  // namespace flyball
