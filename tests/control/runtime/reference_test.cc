#include "control/runtime/reference.h"

#include "tests/support/status_matchers.h"

namespace flyball {
namespace {

using ::testing::ElementsAre;
constexpr auto kBad = absl::StatusCode::kInvalidArgument;

std::vector<double> Copy(std::span<const double> values) { return {values.begin(), values.end()}; }

TEST(ReferenceTest, HoldsOrRampsBetweenPointsAndHoldsBeyondThem) {
  Reference steps = *Reference::Points({0.3, 0.9}, {1, 5}, Reference::Between::kHold);
  Reference ramps = *Reference::Points({1, 3, 3}, {1, 5, 0}, Reference::Between::kRamp);
  EXPECT_EQ(steps.At(0), 1);
  EXPECT_EQ(steps.At(0.89), 1);
  EXPECT_EQ(steps.At(3 * 0.3), 5);  // Which is just under 0.9.
  EXPECT_DOUBLE_EQ(ramps.At(1.5), 2);
  EXPECT_EQ(ramps.At(3), 0);
}

TEST(ReferenceTest, FindsTheExtentOfAFormulaOverTheRun) {
  ASSERT_OK_AND_ASSIGN(const Reference::Extent extent,
                       Reference::Formula("2 + t")->FindExtent(0.5, 10));
  EXPECT_EQ(extent.min, 2);
  EXPECT_EQ(extent.max, 11.5);
  EXPECT_THAT(Reference::Formula("1 / (t - 2)")->FindExtent(0.5, 10), FailsWith(kBad, "t = 2 s"));
}

TEST(ReferenceTest, RefusesBadPoints) {
  EXPECT_THAT(Reference::Points({2, 1}, {0, 0}, Reference::Between::kHold),
              FailsWith(kBad, "back in time"));
  EXPECT_THAT(Reference::Points({}, {}, Reference::Between::kHold), FailsWith(kBad, "points"));
  EXPECT_THAT(Reference::Constant(NAN), FailsWith(kBad, "finite"));
}

TEST(ReferenceWindowTest, PreviewsSampleBySampleAcrossGapsAndChanges) {
  ReferenceWindow window(
      {{*Reference::Formula("2 * t"), {0, 12}}, {*Reference::Constant(-1), {-1, 1}}}, 0.5);
  EXPECT_THAT(Copy(window.At(0, 2)), ElementsAre(0, -1, 1, -1, 2, -1));
  EXPECT_THAT(Copy(window.At(2, 2)), ElementsAre(2, -1, 3, -1, 4, -1));
  ReferenceWindow::Entry entry = {*Reference::Formula("t"), {-1, 1}};
  window.Exchange(1, entry);
  EXPECT_THAT(Copy(window.At(11, 2)), ElementsAre(11, 0, 12, 0.5, 12, 1));
}

TEST(ReferenceTest, AnAnglesExtentIsTakenNearACentre) {
  using enum Reference::Between;
  const auto extent = [](Reference::Between between) {
    return Reference::Points({0, 10}, {350, 20}, between)->FindExtent(0.1, 20, 360, 0).value();
  };
  EXPECT_EQ(extent(kHold).min, -10);
  EXPECT_EQ(extent(kHold).max, 20);
  EXPECT_GT(extent(kRamp).max, 170) << "The ramp goes the long way round.";
}

}  // namespace
}  // namespace flyball
