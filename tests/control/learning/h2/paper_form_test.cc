#include "control/learning/h2/paper_form.h"

#include "control/runtime/kernels/neural_h2_paper.h"
#include "control/runtime/policy_controller.h"
#include "tests/control/learning/design/refusal.h"
#include "tests/control/learning/h2/surge_tank.h"
#include "tests/support/allocations.h"
#include "tests/support/status_matchers.h"

namespace flyball {
namespace {

std::unique_ptr<PolicyController> OnTank(const PaperSettings& settings) {
  return *PolicyController::Create(*PaperForm(TankRig(1), settings, 0));
}

double Step(Controller& controller, double level, double applied) {
  const double reference[] = {2, 2.1};
  double command;
  controller.Step({{&level, 1}, {&applied, 1}, reference}, {&command, 1});
  return command;
}

TEST(PaperFormTest, HoldsAMissingReadingAndLearnsNothingFromIt) {
  const auto learning = OnTank({}), fixed = OnTank({.eta = 0});
  EXPECT_EQ(Step(*learning, 1.5, 6), Step(*fixed, 1.5, 6));
  EXPECT_EQ(Step(*learning, NAN, 6), Step(*fixed, 1.5, 6));
  EXPECT_EQ(learning->Adapted()->tables[FB_PAPER_W1], learning->policy().tables[FB_PAPER_W1]);
}

TEST(PaperFormTest, ReproducesThePrintedLyapunovAndRiccatiSolutions) {
  const auto controller = OnTank({});
  Tank().Follow(*controller, 0.2);
  const std::vector<Table> tables = controller->Adapted()->tables;
  EXPECT_NEAR(tables[FB_PAPER_SETTINGS].values[FB_PAPER_P], 7.2727, 5e-5);
  const double Pc = tables[+FB_PAPER_FEEDBACK + FB_LQR_P].values[0];
  EXPECT_NEAR(Pc, 1.023, 5e-4);
  // (15) is Pc² − 0.925·Pc − 0.1 = 0.
  EXPECT_NEAR(Pc, (0.925 + std::sqrt(0.925 * 0.925 + 0.4)) / 2, 1e-12);
}

TEST(PaperFormTest, FollowsTheEquationsWithOneUnit) {
  const auto controller = OnTank({.eta = 0.7, .units = 1});
  const double w1 = controller->policy().tables[FB_PAPER_W1].values[0];
  const double w2 = controller->policy().tables[FB_PAPER_W2].values[0];
  const double x = 1.5, next = 1.6, applied = 3, P = 80.0 / 11, unit = std::tanh(w2 * x);

  // (12) and (14), with Pc = 0.5.
  EXPECT_NEAR(Step(*controller, x, 0), 2.1 + 0.5 * 2 - w1 * unit + 0.5 * 0.5 / 0.6 * (x - 2),
              1e-12);

  Step(*controller, next, applied);
  const double miss = w1 * unit + applied - next, back = (1 - unit * unit) * w1;
  const double eta = 0.7 / (1 + std::pow(P * 0.5 * unit, 2) + std::pow(back * P * 0.5 * x, 2));
  const std::vector<Table> tables = controller->Adapted()->tables;
  EXPECT_NEAR(tables[FB_PAPER_W1].values[0], w1 - eta * P * miss * unit, 1e-12);
  EXPECT_NEAR(tables[FB_PAPER_W2].values[0], w2 - eta * back * P * miss * x, 1e-12);
}

TEST(PaperFormTest, LearnsNothingInsideTheDeadZone) {
  for (const double miss : {0.37, 0.38}) {  // Either side of the first miss, 1.5, over β.
    const auto controller = OnTank({.units = 1});
    const std::vector<Table>& start = controller->policy().tables;
    const double network =
        start[FB_PAPER_W1].values[0] * std::tanh(start[FB_PAPER_W2].values[0] * 1.5);
    Step(*controller, 1.5, 0);
    Step(*controller, network + 3 - miss, 3);
    EXPECT_EQ(controller->Adapted()->tables[FB_PAPER_W1] == start[FB_PAPER_W1], miss < 0.375);
  }
}

TEST(PaperFormTest, TracksRoughlyOnceRepairedAndDrainsTheTankAsPrinted) {
  for (const bool critic : {false, true}) {
    EXPECT_LT(Tank{.level = 0.2}.Follow(*OnTank({.critic = {.acts = critic}}), 100), 250);
  }
  Tank tank{.level = 0.2};
  tank.Follow(*OnTank({.as_printed = true}), 100);
  EXPECT_LT(tank.level, 0.05);
}

TEST(PaperFormTest, AdaptsWithoutAllocating) {
  const auto controller = OnTank({.critic = {.acts = true, .units = 4}});
  EXPECT_EQ(CountAllocations([&] {
              for (int k = 0; k < 10; ++k) Step(*controller, 1 + 0.1 * k, 5);
            }),
            0);
}

TEST(PaperFormTest, RefusesWhatItCannotDo) {
  Options options({{"A", "0.9"}, {"beta", "4"}});
  EXPECT_THAT(ReadPaperSettings(options),
              FailsWith(absl::StatusCode::kInvalidArgument, "no positive solution"));
  Rig rig = TankRig(1);
  rig.outputs.push_back({{.name = "flow", .max = 1}});
  EXPECT_THAT(RefusalOf(PaperForm(rig, {}, 0)), testing::HasSubstr("must track all of them"));
}

}  // namespace
}  // namespace flyball
