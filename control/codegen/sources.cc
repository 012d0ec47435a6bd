#include "control/codegen/sources.h"

#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace flyball {

// Defined by the build.
const std::map<std::string_view, std::string_view>& CodegenFiles();

namespace {

constexpr const char* kMathFunctions[] = {"atanh", "ceil",  "copysign", "cos",  "exp",
                                          "fabs",  "floor", "fmax",     "fmin", "log",
                                          "pow",   "sin",   "sqrt",     "tanh"};

void AppendHeader(const std::string& path, std::set<std::string>& included, std::string& source) {
  if (!included.insert(path).second) return;
  const std::string text(CodegenFiles().at(path));
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    if (absl::ConsumePrefix(&line, "#include \"")) {
      AppendHeader(std::string(line.substr(0, line.find('"'))), included, source);
    } else if (line != "#include <math.h>") {
      absl::StrAppend(&source, line, "\n");
    }
  }
}

}  // namespace

std::string_view Template(std::string_view name) {
  return CodegenFiles().at("control/codegen/templates/" + std::string(name) + ".in");
}

std::string KernelSource(std::string_view kernel) {
  std::set<std::string> included;
  std::string source;
  AppendHeader("control/runtime/kernels/" + std::string(kernel) + ".h", included, source);
  return source;
}

std::string WithFlashPointers(const std::string& source) {
  std::string result;
  for (const absl::string_view line : absl::StrSplit(source, '\n')) {
    // clang-format moves the stars to the names where one statement declares several.
    result += absl::StrContains(line, "const fb_real *")
                  ? absl::StrReplaceAll(line, {{"const fb_real *", "fb_readonly "}, {", *", ", "}})
                  : absl::StrReplaceAll(line, {{"const fb_real*", "fb_readonly"}});
    result += '\n';
  }
  return result;
}

std::string SinglePrecisionMath(std::string_view source) {
  std::string macros;
  for (const char* name : kMathFunctions) {
    if (source.find(absl::StrCat(name, "(")) == std::string_view::npos) continue;
    absl::StrAppend(&macros, "#undef ", name, "\n#define ", name, " ", name, "f\n");
  }
  return macros;
}

}  // namespace flyball
