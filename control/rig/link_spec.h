// How a rig is wired: the [link] table, and each signal's place on the wire.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace flyball {

enum class Protocol { kModbusTcp, kModbusRtu, kModbusRtuOverTcp, kSerialLine, kTclab };
enum class RegisterTable { kCoil, kDiscrete, kInput, kHolding };
enum class RegisterType {
  kBit,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kFloat32,
  kFloat64
};
// A is the most significant byte. C first means low word first; B before A, low byte first.
enum class ByteOrder { kAbcd, kCdab, kBadc, kDcba };

// Where and how a Modbus device keeps one value.
struct Register {
  int unit = 1;
  RegisterTable table = RegisterTable::kHolding;
  int address = 0;  // From 0.
  RegisterType type = RegisterType::kUint16;
  ByteOrder order = ByteOrder::kAbcd;

  int width() const;  // In registers, or 1 for a bit.
  bool is_float() const { return type >= RegisterType::kFloat32; }
  // The raw values that it can hold.
  double lowest() const;
  double highest() const;
};

// One signal on the wire: value = raw × scale + offset.
struct Channel {
  double scale = 1;
  double offset = 0;
  std::vector<double> no_value;  // Raw values that mean "no reading".
  Register modbus;
  int index = 0;     // Its place in a line of Flyball's own serial protocol, from 0.
  int decimals = 0;  // Of an input's raw value, written as text.

  double ToRaw(double value) const { return (value - offset) / scale; }
  double FromRaw(double raw) const;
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

// How to learn what an input's actuator really has.
struct Readback {
  bool named = false;  // By the rig file. Otherwise it is a guess, which a device may not support.
  Channel channel;
  std::optional<LineExchange> exchange;  // For a board that speaks its own protocol.
  double tolerance = 0;                  // The difference from a command that counts as none.
  double lag_s = 0;  // How long the actuator may differ by more without coming closer.
};

struct SerialSpec {
  std::string device;
  int baud = 115200;
  int other_baud = 0;  // If not 0, the device may have this one instead.
  char parity = 'N';   // 'N', 'E' or 'O'.
  int data_bits = 8;
  int stop_bits = 1;
  bool rs485 = false;  // The driver raises RTS while it sends.

  double byte_time_s() const { return (1.0 + data_bits + (parity != 'N') + stop_bits) / baud; }
};

struct ModbusSpec {
  int max_registers = 123;            // Per request.
  bool single_writes = false;         // Functions 5 and 6 in place of 15 and 16.
  bool function_23 = false;           // Each write also fetches the next sample's readings.
  std::optional<Register> heartbeat;  // Counts up with every write.
  std::optional<Register> identity;   // Must hold `identity_value`.
  double identity_value = 0;
};

// With no reads and writes, the board speaks Flyball's own protocol.
struct LineSpec {
  // Is sent as "NAME VALUE" before a run's first command, and answered with the value.
  struct Setting {
    std::string name;
    int value = 0;
  };

  std::vector<LineExchange> reads;
  std::vector<LineExchange> writes;
  std::vector<Setting> settings;
  std::string line_end = "\n";
  std::string identity_request;
  std::string identity;   // Text that the answer to it must contain.
  std::string heartbeat;  // A line sent with every write.
  double watchdog_s = 0;  // Asked of Flyball's firmware.

  bool templated() const { return !reads.empty(); }
};

struct LinkSpec {
  Protocol protocol = Protocol::kModbusTcp;
  std::string host;
  int port = 502;
  SerialSpec serial;
  double timeout_s = 0;          // For one reply, on top of its time on the wire.
  double connect_timeout_s = 4;  // For the handshake, which outlasts an Arduino's restart.
  double pause_s = 0;            // Between a reply and the next request.
  int max_missed = 3;            // Consecutive invalid samples that trip the run.
  ModbusSpec modbus;
  LineSpec line;
  std::vector<Channel> inputs;  // In rig-file order.
  std::vector<Channel> outputs;
  std::vector<std::optional<Readback>> readbacks;  // One for each input.

  bool is_modbus() const { return protocol <= Protocol::kModbusRtuOverTcp; }
  bool is_serial() const {
    return protocol != Protocol::kModbusTcp && protocol != Protocol::kModbusRtuOverTcp;
  }
  // Whether the device can notice by itself that the gateway has gone.
  bool feeds_watchdog() const {
    return is_modbus() ? modbus.heartbeat.has_value()
                       : !line.templated() || !line.heartbeat.empty();
  }
  // The device's path, or "host:port".
  std::string address() const;
};

// As the rig file spells them.
const char* TableName(RegisterTable table);
const char* ProtocolName(Protocol protocol);

}  // namespace flyball
