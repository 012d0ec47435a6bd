#pragma once

#include <string>

#include "control/rig/report.h"

namespace flyball {

struct ChartStyle {
  int columns = 80;
  int rows = 10;  // With the title and the axis.
  bool colour = false;
};

// Draws the plot in Braille dots, as exactly `rows` lines. Later series lie on top.
std::string DrawChart(const Plot& plot, const ChartStyle& style);

}  // namespace flyball
