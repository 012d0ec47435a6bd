// What a learner or a data check has to say, in a form that any front end can show.
#pragma once

#include <string>
#include <vector>

namespace flyball {

struct Figure {
  // Dotted from general to particular, such as "twin.order" or "policy.level.rms_error". Each
  // "policy." figure has a "pid." counterpart when a PID could be tuned.
  std::string name;
  double value = 0;
  std::string unit;
};

struct Series {
  std::string name;
  std::vector<double> y;
};

// At most a few thousand points.
struct Plot {
  std::string title;
  std::string x_label;
  std::string y_label;
  std::vector<double> x;
  std::vector<Series> series;
  bool logarithmic = false;
};

struct Report {
  std::vector<Figure> figures;
  std::vector<std::string> notes;     // Facts, as whole sentences.
  std::vector<std::string> warnings;  // Problems, each with its way out.
  std::vector<Plot> plots;
};

struct Verdict {
  bool accepted = false;
  std::string reason;  // Why not, and what to do about it.
};

}  // namespace flyball
