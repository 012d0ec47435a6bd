// A serial port's settings. Each function returns what went wrong, or null.
#pragma once

#include "control/rig/link_spec.h"

namespace flyball {

// Sets raw mode, the baud rate and the framing, and checks that the driver has taken them.
const char* SetSerialMode(int descriptor, const SerialSpec& serial) noexcept;
// Does that and the rest for a port that has just been opened, and empties it.
const char* PrepareSerialPort(int descriptor, const SerialSpec& serial) noexcept;

// 0 if it is not a serial port.
int BaudOf(int descriptor) noexcept;

}  // namespace flyball
