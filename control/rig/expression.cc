#include "control/rig/expression.h"

#include <muParser.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "control/rig/suggest.h"

namespace flyball {
namespace {

bool InName(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// Users' names may be any text, so muparser sees only these stand-ins.
std::string Slot(std::size_t slot) { return absl::StrCat("_v", slot); }

struct Translation {
  std::string formula;
  std::vector<int> used;  // Each slot's variable.

  void AppendVariable(int variable) {
    const std::size_t slot = std::ranges::find(used, variable) - used.begin();
    if (slot == used.size()) used.push_back(variable);
    absl::StrAppend(&formula, " ", Slot(slot), " ");
  }
};

absl::StatusOr<Translation> Translate(std::string_view text,
                                      std::span<const std::string> variables) {
  Translation result;
  for (std::size_t at = 0; at < text.size();) {
    const char c = text[at];
    const bool braced = c == '{';
    if (!braced && !InName(c)) {
      if (c == '=' && !text.substr(at).starts_with("==") &&
          (at == 0 || std::string_view("=!<>").find(text[at - 1]) == text.npos)) {
        return absl::InvalidArgumentError("a formula cannot assign; compare with ==");
      }
      if (c == '"' || !(absl::ascii_isprint(c) || absl::ascii_isspace(c))) {
        return absl::InvalidArgumentError(
            "it has a character that is not part of a formula; write such names as {name}");
      }
      const bool power = text.substr(at).starts_with("**");
      result.formula += power ? '^' : absl::ascii_isspace(c) ? ' ' : c;
      at += 1 + power;
      continue;
    }
    const bool number = absl::ascii_isdigit(c);
    std::size_t end = braced ? text.find('}', at) : at;
    if (end == text.npos) return absl::InvalidArgumentError("a { is not closed");
    while (!braced && end < text.size() && (InName(text[end]) || (number && text[end] == '.'))) {
      ++end;
    }
    const std::string name(text.substr(at + braced, end - at - braced));
    at = end + braced;
    const std::size_t next = std::min(text.find_first_not_of(' ', at), text.size());
    const bool call = !braced && text.substr(next).starts_with('(');
    const auto variable = std::ranges::find(variables, name);
    if (number || call || (variable == variables.end() && name == "pi")) {
      result.formula += name;
      if (call) at = next;
    } else if (variable != variables.end()) {
      result.AppendVariable(variable - variables.begin());
    } else {
      return absl::InvalidArgumentError(
          absl::StrCat("`", name, "` is not defined.", Suggest(name, variables)));
    }
  }
  return result;
}

std::string Cause(const mu::ParserError& error) {
  const std::string& token = error.GetToken();
  switch (error.GetCode()) {
    case mu::ecEMPTY_EXPRESSION:
      return "it is empty";
    case mu::ecMISSING_PARENS:
    case mu::ecUNEXPECTED_PARENS:
      return "a parenthesis is missing or misplaced";
    case mu::ecUNEXPECTED_EOF:
      return "it ends too soon";
    case mu::ecTOO_MANY_PARAMS:
    case mu::ecTOO_FEW_PARAMS:
      return absl::StrCat("`", token, "` has the wrong number of arguments");
    case mu::ecUNEXPECTED_VAR:
    case mu::ecUNEXPECTED_VAL:
    case mu::ecUNEXPECTED_FUN:
      return "an operator, such as *, is missing";
    case mu::ecMISSING_ELSE_CLAUSE:
      return "a ? has no :";
    default:
      return absl::StrCat("`", token.substr(0, token.find(' ')), "` is unknown or out of place");
  }
}

}  // namespace

struct Expression::Program {
  // Throws mu::ParserError.
  explicit Program(Translation source)
      : translation(std::move(source)), slots(translation.used.size()) {
    parser.DefineConst("pi", std::numbers::pi);
    parser.DefineFun(
        "floor", +[](double x) { return std::floor(x); });
    parser.DefineFun(
        "ceil", +[](double x) { return std::ceil(x); });
    parser.DefineFun(
        "pow", +[](double x, double y) { return std::pow(x, y); });
    parser.DefineFun(
        "mod", +[](double x, double y) { return x - y * std::floor(x / y); });
    parser.DefineFun(
        "clamp",
        +[](double x, double low, double high) { return std::min(std::max(x, low), high); });
    for (std::size_t i = 0; i < slots.size(); ++i) parser.DefineVar(Slot(i), &slots[i]);
    // The optimiser truncates the operands of && and ||, and rewrites powers inexactly.
    parser.EnableOptimizer(false);
    parser.SetExpr(translation.formula);
    parser.Eval();  // Parsing happens here.
  }

  Translation translation;
  std::vector<double> slots;
  mu::Parser parser;
};

absl::StatusOr<Expression> Expression::Compile(std::string_view text,
                                               std::span<const std::string> variables) {
  if (text.size() > kMaxExpressionLength) {
    return absl::InvalidArgumentError(
        absl::StrCat("A formula may have at most ", kMaxExpressionLength, " characters."));
  }
  const auto refuse = [&](const std::string& cause) {
    return absl::InvalidArgumentError(
        absl::StrCat("Cannot read the formula \"", std::string(text), "\": ", cause,
                     cause.ends_with('.') || cause.ends_with('?') ? "" : "."));
  };
  absl::StatusOr<Translation> translation = Translate(text, variables);
  if (!translation.ok()) return refuse(std::string(translation.status().message()));
  try {
    auto program = std::make_unique<Program>(*std::move(translation));
    if (program->parser.GetNumResults() != 1) {
      return refuse("it has a stray comma; write decimals with a point");
    }
    return Expression(std::move(program));
  } catch (const mu::ParserError& error) {
    return refuse(Cause(error));
  }
}

Expression::Expression(std::unique_ptr<Program> program) : program_(std::move(program)) {}
Expression::Expression(const Expression& other)
    : program_(std::make_unique<Program>(other.program_->translation)) {}
Expression::Expression(Expression&& other) noexcept = default;
Expression::~Expression() = default;

Expression& Expression::operator=(Expression other) noexcept {
  program_ = std::move(other.program_);
  return *this;
}

double Expression::Evaluate(std::span<const double> values) noexcept {
  for (std::size_t i = 0; i < program_->slots.size(); ++i) {
    program_->slots[i] = values[program_->translation.used[i]];
  }
  try {
    return program_->parser.Eval();
  } catch (const mu::ParserError&) {
    return NAN;
  }
}

}  // namespace flyball
