#include "gateway/links/intruder_watch.h"

#include <sys/inotify.h>
#include <unistd.h>

namespace flyball {
namespace {

constexpr double kBriefLookS = 0.25;

}  // namespace

IntruderWatch::~IntruderWatch() {
  if (events_ >= 0) close(events_);
}

void IntruderWatch::Start(const std::string& device) noexcept {
  if (events_ < 0) events_ = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  inotify_rm_watch(events_, watch_);
  watch_ = inotify_add_watch(events_, device.c_str(), IN_OPEN | IN_CLOSE);
  open_since_.reset();
  Forgive();
}

bool IntruderWatch::Seen() noexcept {
  // The events of a watch on one file carry no name.
  for (inotify_event event{}; events_ >= 0 && read(events_, &event, sizeof event) > 0;) {
    if (event.wd != watch_) continue;
    if (event.mask & IN_OPEN) open_since_ = open_since_.value_or(Now());
    // A descriptor from before ours, such as a guardian's copy of the last, may close at any time.
    if ((event.mask & IN_CLOSE_WRITE) && open_since_) seen_ = true;
    if (event.mask & IN_CLOSE) open_since_.reset();
  }
  if (open_since_ && Now() > After(kBriefLookS, *open_since_)) seen_ = true;
  return seen_;
}

void IntruderWatch::Forgive() noexcept {
  Seen();
  seen_ = false;
}

}  // namespace flyball
