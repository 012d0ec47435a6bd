// The parts of a LinkSpec for boards that speak in lines of text.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace flyball {

// Flyball's own protocol. Channel::index is a signal's place in a line.
struct FirmwareSpec {
  std::string identity;  // Text that the board's name must contain.
  double watchdog_s = 0;
};

// A line of text with numbers in it, such as "T={temperature} C".
struct LineTemplate {
  struct Field {
    std::string before;
    int signal = -1;  // An input or an output; −1 matches any text.
  };
  std::vector<Field> fields;
  std::string end;
};

// One request to a board that speaks its own protocol.
struct LineExchange {
  std::optional<LineTemplate> request;  // None: the board prints readings unasked.
  std::optional<LineTemplate> reply;    // None: the board does not acknowledge.
};

struct TemplateSpec {
  // Is sent as "NAME VALUE" before a run's first command, and answered with the value.
  struct Setting {
    std::string name;
    int value = 0;
  };

  std::vector<LineExchange> reads;
  std::vector<LineExchange> writes;
  std::vector<LineExchange> readbacks;  // One for each input, empty if it has none.
  std::vector<Setting> settings;
  std::string line_end = "\n";
  std::string identity_request;
  std::string identity;   // Text that the answer to it must contain.
  std::string heartbeat;  // A line sent with every write.
};

// The stock firmware's commands, as templates.
struct TclabSpec : TemplateSpec {};

}  // namespace flyball
