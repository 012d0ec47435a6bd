#include "client/commands/shared/overrides.h"

namespace flyball {

std::vector<Parameter> OverrideParameters() {
  return {
      {"--allow-untrained", "Allow references outside the trained range", Takes::kNothing},
      {"--allow-rejected", "Allow a policy that failed validation", Takes::kNothing},
      {"--allow-other-rig", "Allow a policy whose names, units or period differ", Takes::kNothing}};
}

v1::Overrides OverridesFrom(const Arguments& arguments) {
  v1::Overrides overrides;
  overrides.set_rejected_policy(arguments.Has("--allow-rejected"));
  overrides.set_untrained_references(arguments.Has("--allow-untrained"));
  overrides.set_other_rig(arguments.Has("--allow-other-rig"));
  return overrides;
}

}  // namespace flyball
