// Any text is either refused or a rig that can be wired and simulated. Seeds: deploy/rigs.
#include <cstdint>

#include "control/rig/rig_file.h"
#include "gateway/links/link.h"
#include "gateway/sim/plant.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto file = flyball::ParseRigFile({reinterpret_cast<const char*>(data), size}, "fuzz.toml");
  if (!file.ok()) return 0;
  if (file->link) flyball::MakeLink(*file).IgnoreError();  // Opens nothing.
  if (file->simulation) {
    flyball::Plant plant(*file, 1);
    plant.Command(0, file->rig.inputs[0].max);
    plant.AdvanceTo(file->rig.period_s / file->simulation->substeps);
    plant.Measure();
  }
  return 0;
}
