// Makes an Arduino a Flyball rig, with `protocol = "serial-line"`. deploy/rigs/arduino.toml matches
// it, and docs/connecting.md describes the protocol.
//
// For your own rig, change the part above the line.
#include <Arduino.h>
#ifdef __AVR__
#include <avr/sleep.h>
#include <avr/wdt.h>
#endif

const char kName[] = "arduino";
const long kBaud = 115200;
const uint8_t kActuatorPins[] = {9, 10};
const uint8_t kSensorPins[] = {A0, A1};
const uint8_t kActuators = sizeof kActuatorPins;
const uint8_t kSensors = sizeof kSensorPins;

// In force from power-on until the gateway sends the rig file's.
float safeValues[kActuators] = {0, 0};

void setUpRig() {
  for (uint8_t pin : kActuatorPins) pinMode(pin, OUTPUT);
}

// Returns the value that took effect: PWM counts, from 0 to 255.
float setActuator(uint8_t index, float value) {
  const int counts = lround(constrain(value, 0, 255));
  analogWrite(kActuatorPins[index], counts);
  return counts;
}

// Converter counts, from 0 to 1023. NAN means that there is no reading.
float readSensor(uint8_t index) {
  const int kSamples = 4;
  float sum = 0;
  for (int i = 0; i < kSamples; ++i) sum += analogRead(kSensorPins[index]);
  return sum / kSamples;
}

// -------------------------------------------------------------------------------------------------

const int kProtocolVersion = 1;
const int kDecimals = 3;

// CRC-16/MODBUS, which starts from 0xFFFF.
uint16_t addToCrc(uint16_t crc, uint8_t byte) {
  crc ^= byte;
  for (uint8_t bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0xA001 : 0);
  return crc;
}

// A line to the gateway, which gets its checksum when it goes out of scope.
class Reply : public Print {
 public:
  ~Reply() {
    Serial.print('*');
    for (int shift = 12; shift >= 0; shift -= 4) Serial.print(crc_ >> shift & 0xF, HEX);
    Serial.print('\n');
  }

  size_t write(uint8_t byte) override {
    crc_ = addToCrc(crc_, byte);
    return Serial.write(byte);
  }

  void add(float value, int decimals) {
    print(' ');
    print(value, decimals);
  }

 private:
  uint16_t crc_ = 0xFFFF;
};

char line[32 + 20 * kActuators];
size_t lineLength = 0;
float applied[kActuators];
unsigned long watchdogMs = 0;  // 0 until the gateway has sent S.
unsigned long lastWriteMs = 0;
bool driven = false;

void applySafeValues() {
  for (uint8_t i = 0; i < kActuators; ++i) applied[i] = setActuator(i, safeValues[i]);
  driven = false;
}

// Reads the rest of the request. A value that is left out, or "-", becomes NAN.
bool takeValues(float* values) {
  for (uint8_t i = 0; i < kActuators; ++i) {
    char* word = strtok(nullptr, " ");
    values[i] = NAN;
    if (word == nullptr || strcmp(word, "-") == 0) continue;
    values[i] = strtod(word, &word);
    if (*word != '\0' || !isfinite(values[i])) return false;
  }
  return strtok(nullptr, " ") == nullptr;
}

void identify(Reply& reply) {
  reply.print('i');
  reply.add(kProtocolVersion, 0);
  reply.add(kActuators, 0);
  reply.add(kSensors, 0);
  reply.print(' ');
  reply.print(kName);
}

void readSensors(Reply& reply) {
  reply.print('r');
  for (uint8_t i = 0; i < kSensors; ++i) reply.add(readSensor(i), kDecimals);
}

void setWatchdog(Reply& reply) {
  const char* word = strtok(nullptr, " ");
  const long ms = word == nullptr ? 0 : atol(word);
  float values[kActuators];
  if (ms <= 0 || !takeValues(values)) {
    reply.print(F("e bad number"));
    return;
  }
  watchdogMs = ms;
  for (uint8_t i = 0; i < kActuators; ++i) {
    if (!isnan(values[i])) safeValues[i] = values[i];
  }
  reply.print('s');
}

void writeActuators(Reply& reply) {
  float values[kActuators];
  if (watchdogMs == 0 || !takeValues(values)) {
    reply.print(watchdogMs == 0 ? F("e send S first") : F("e bad number"));
    return;
  }
  for (uint8_t i = 0; i < kActuators; ++i) {
    if (!isnan(values[i])) applied[i] = setActuator(i, values[i]);
  }
  lastWriteMs = millis();
  driven = true;
  reply.print('w');
  for (float value : applied) reply.add(value, kDecimals);
}

// Cuts the checksum off the line, and says whether it was right.
bool unsealLine() {
  if (lineLength < 5 || lineLength >= sizeof line || line[lineLength - 5] != '*') return false;
  line[lineLength] = line[lineLength - 5] = '\0';
  uint16_t crc = 0xFFFF;
  for (size_t i = 0; i < lineLength - 5; ++i) crc = addToCrc(crc, line[i]);
  return crc == strtoul(line + lineLength - 4, nullptr, 16);
}

void answerLine() {
  if (!unsealLine()) return;
  const char* sequence = strtok(line, " ");
  const char* request = strtok(nullptr, " ");
  if (request == nullptr) return;
  Reply reply;
  reply.print(sequence);
  reply.print(' ');
  switch (request[1] == '\0' ? request[0] : '?') {
    case 'I':
      return identify(reply);
    case 'R':
      return readSensors(reply);
    case 'S':
      return setWatchdog(reply);
    case 'W':
      return writeActuators(reply);
    default:
      reply.print(F("e unknown request"));
  }
}

void setup() {
#ifdef __AVR__
  MCUSR = 0;
  wdt_enable(WDTO_2S);  // Restarts the board, and so makes it safe, if this program hangs.
#endif
  setUpRig();
  applySafeValues();
  Serial.begin(kBaud);
}

void loop() {
  if (driven && millis() - lastWriteMs > watchdogMs) applySafeValues();
  const int c = Serial.read();
  if (c == '\n' || c == '\r') {
    answerLine();
    lineLength = 0;
  } else if (c >= 0 && lineLength < sizeof line) {
    line[lineLength++] = c;
  }
#ifdef __AVR__
  // A Leonardo restarts for an upload by shortening the watchdog to 120 ms, which must then run
  // out.
  if (bit_is_set(WDTCSR, WDP2)) wdt_reset();
  if (c < 0) sleep_mode();  // Until the next byte or millisecond.
#endif
}
