#include "client/commands/shared/labels.h"

#include <string>

namespace flyball {

std::vector<Parameter> LabelParameters() {
  return {{"--name NAME", "A name to use in place of its id"},
          {"--tag TAG...", "A tag to find it by"},
          {"--note TEXT", "A note to keep with it"}};
}

v1::Labels LabelsFrom(const Arguments& arguments) {
  v1::Labels labels;
  labels.set_name(arguments.Text("--name"));
  labels.set_note(arguments.Text("--note"));
  for (const std::string& tag : arguments.All("--tag")) labels.add_tags(tag);
  return labels;
}

}  // namespace flyball
