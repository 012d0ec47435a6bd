// The parts of the rig file's parser. Each reports problems through its section.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "control/rig/link_spec.h"
#include "control/rig/rig.h"
#include "control/rig/simulation_spec.h"
#include "control/rig/toml_section.h"

namespace flyball {

Task ParseTask(const TomlSection& task, const Rig& rig);

// `inputs` and `outputs` are the signals' own tables.
LinkSpec ParseLink(const TomlSection& link, const std::vector<TomlSection>& inputs,
                   const std::vector<TomlSection>& outputs, const Rig& rig);
LineSpec ParseLineProtocol(const TomlSection& link, const Rig& rig);
// The `request` and the `reply` of an input's readback.
LineExchange ParseLineReadback(const TomlSection& readback, const Rig& rig, int input);

SimulationSpec ParseSimulation(const TomlSection& simulation, const Rig& rig);

void CheckFormula(const TomlSection& section, std::string_view key, const std::string& formula,
                  const std::vector<std::string>& variables);

template <typename Named>
std::vector<std::string> NamesOf(const std::vector<Named>& items) {
  std::vector<std::string> names;
  for (const Named& item : items) names.push_back(item.name);
  return names;
}

}  // namespace flyball
