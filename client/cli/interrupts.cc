#include "client/cli/interrupts.h"

#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <thread>

namespace flyball {
namespace {

constexpr int kStopSignals[] = {SIGINT, SIGTERM, SIGHUP};
sem_t interrupted;
std::atomic<std::time_t> first_signal_time = 0;

// `timeout` and impatient fingers send two signals at once, and the second must not end the
// program before it has stopped its run.
void OnSignal(int signal) {
  const std::time_t now = std::time(nullptr);
  if (std::time_t first = 0; first_signal_time.compare_exchange_strong(first, now)) {
    sem_post(&interrupted);
  } else if (now - first >= 2) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

std::stop_token StartCatching() {
  sem_init(&interrupted, 0, 0);
  std::stop_source source;
  std::thread([source] {
    while (sem_wait(&interrupted) != 0) {
    }
    source.request_stop();
  }).detach();
  struct sigaction action = {};
  action.sa_handler = OnSignal;
  action.sa_flags = SA_RESTART;
  for (const int signal : kStopSignals) {
    struct sigaction inherited = {};
    sigaction(signal, nullptr, &inherited);
    // Under nohup, a hang-up is no request to stop.
    if (signal != SIGHUP || inherited.sa_handler != SIG_IGN) sigaction(signal, &action, nullptr);
  }
  // Unlike SIG_IGN, a handler is not passed on to children.
  action.sa_handler = [](int) {};
  sigaction(SIGPIPE, &action, nullptr);
  return source.get_token();
}

}  // namespace

std::stop_token CatchInterrupts() {
  static const std::stop_token token = StartCatching();
  return token;
}

}  // namespace flyball
