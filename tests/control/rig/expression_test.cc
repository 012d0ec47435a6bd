#include "control/rig/expression.h"

#include <cmath>
#include <numbers>

#include "tests/support/allocations.h"
#include "tests/support/status_matchers.h"

namespace flyball {
namespace {

const std::vector<std::string> kNames = {"x", "Flow (l/min)", "sin", "e1"};
const std::vector<double> kValues = {3, 120, 0.5, 7};

TEST(ExpressionTest, EvaluatesAsAnEngineerReadsIt) {
  const std::pair<const char*, double> cases[] = {
      {"-x^2", -9},
      {"2^3^2", 512},
      {"x**2 / 2", 4.5},
      {"{Flow (l/min)} / 60", 2},
      {"sin (pi/2) + sin", 1.5},
      {"1e1 + e1 + 2.5e-1 + .5", 17.75},
      {"pi", std::numbers::pi},
      {"log(exp(2))", 2},
      {"x >= 3 && 0.5 ? 1 : 2", 1},
      {"x == 3 || x != 3", 1},
      {"mod(-1, x) + clamp(x, 0, 1) +\n floor(2.5)", 5},
  };
  for (const auto& [text, expected] : cases) {
    ASSERT_OK_AND_ASSIGN(Expression expression, Expression::Compile(text, kNames));
    EXPECT_DOUBLE_EQ(expression.Evaluate(kValues), expected) << text;
  }
}

TEST(ExpressionTest, RefusesWhatMuparserWouldMisread) {
  const std::pair<std::string, const char*> cases[] = {
      {"1,5*x", "write decimals with a point"},
      {"x=5", "cannot assign"},
      {"x===5", "Cannot read"},
      {"2 x", "is missing"},
      {"X + 1", "Did you mean `x`?"},
      {"_v0", "is not defined"},
      {"sine(x)", "`sine"},
      {"(x", "parenthesis"},
      {"{x", "not closed"},
      {"", "empty"},
      {std::string(kMaxExpressionLength + 1, '('), "at most"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(Expression::Compile(text, kNames),
                FailsWith(absl::StatusCode::kInvalidArgument, message))
        << text;
  }
}

TEST(ExpressionTest, ACopyStandsAloneAndEvaluatesWithoutAllocating) {
  std::optional<Expression> original = *Expression::Compile("sqrt(x) + max(x, e1)", kNames);
  Expression copy = *original;
  original.reset();
  const double valid[] = {4, 0, 0, 1}, invalid[] = {-1, 0, 0, 0};
  double result = 0;

  EXPECT_EQ(CountAllocations([&] { result = copy.Evaluate(valid); }), 0);
  EXPECT_EQ(result, 6);
  EXPECT_TRUE(std::isnan(copy.Evaluate(invalid)));
}

}  // namespace
}  // namespace flyball
