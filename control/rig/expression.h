#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace flyball {

inline constexpr std::size_t kMaxExpressionLength = 4000;

// A formula such as "2 + sin(2*pi*t / 60)", with + - * / ^, comparisons, && ||, `a ? b : c`, the
// usual functions, and clamp(x, low, high), mod(x, y), floor, ceil and pow. A variable whose name
// is not an identifier is written in braces: "{Flow (l/min)} / 60".
class Expression {
 public:
  // Returns InvalidArgument, with the cause, unless `text` is one formula in `variables`.
  static absl::StatusOr<Expression> Compile(std::string_view text,
                                            std::span<const std::string> variables);

  Expression(const Expression& other);
  Expression(Expression&& other) noexcept;
  Expression& operator=(Expression other) noexcept;
  ~Expression();

  // `values` follow the order of `variables`. The result may be NaN or infinite. Allocates
  // nothing, but uses scratch space: give each thread its own copy.
  double Evaluate(std::span<const double> values) noexcept;

 private:
  struct Program;
  explicit Expression(std::unique_ptr<Program> program);

  std::unique_ptr<Program> program_;
};

}  // namespace flyball
