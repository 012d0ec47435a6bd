// Samples and queries, against the same thing done plainly in memory.
#include <algorithm>
#include <cmath>
#include <tuple>

#include "control/rig/random.h"
#include "storage/query.h"
#include "storage/samples.h"
#include "tests/storage/store/fixture.h"

namespace flyball {
namespace {

TEST_F(StoreTest, SamplesReadBackHoweverTheyArrived) {
  const ItemKey run = NewRun();
  Random random(1);
  std::vector<double> values;
  ASSERT_OK(store_->Write([&](Database& db) -> absl::Status {
    while (values.size() < 20'000) {
      Columns batch{1 + random.Below(random.Below(4) == 0 ? 2500 : 40), {{}, {}}};
      for (int i = 0; i < batch.rows; ++i) {
        batch.values[0].push_back(static_cast<double>(values.size()));
        batch.values[1].push_back(values.emplace_back(random.Normal()));
      }
      RETURN_IF_ERROR(AppendRows(db, run, batch));
      if (random.Below(10) == 0) RETURN_IF_ERROR(SealRows(db, run));
    }
    return absl::OkStatus();
  }));

  EXPECT_OK(store_->Read([&](Database& db) -> absl::Status {
    for (const int stretches : {1, 2, 3, 7, 15, 40, 100, 250, 1000, 30'000}) {
      const int begin = random.Below(3000),
                end = static_cast<int>(values.size()) - random.Below(3000);
      ASSIGN_OR_RETURN(const RowRange range, FindRows(db, run, 0, begin - 0.5, end - 1));
      ASSIGN_OR_RETURN(const Columns rows, ReadRows(db, run, range));
      EXPECT_EQ(rows.values[1], std::vector(values.begin() + begin, values.begin() + end));

      // The stretches tile the range, and each has its own extremes.
      ASSIGN_OR_RETURN(const Columns pairs, ReadExtremes(db, run, range, stretches));
      EXPECT_EQ(pairs.rows / 2, std::min(stretches, end - begin));
      int next = begin;
      for (int i = 0; i < pairs.rows && !HasFailure(); i += 2) {
        const int first = std::exchange(next, static_cast<int>(pairs.values[0][i + 1]) + 1);
        const auto [low, high] = std::minmax_element(values.begin() + first, values.begin() + next);
        EXPECT_EQ(std::tie(pairs.values[0][i], pairs.values[1][i], pairs.values[1][i + 1]),
                  std::make_tuple(first, *low, *high));
      }
      EXPECT_EQ(next, end);
    }
    return absl::OkStatus();
  }));
}

TEST(ColumnsTest, ExtremesIgnoreNaNUnlessThereIsNothingElse) {
  const Columns pairs = Extremes({5, {{NAN, 2, NAN, NAN, -1}}}, 2);
  EXPECT_THAT(pairs.values[0],
              testing::ElementsAre(2, 2, testing::IsNan(), testing::IsNan(), -1, -1));
}

TEST_F(StoreTest, PagesHoldExactlyTheMatchesInOrder) {
  struct Run {
    Item item;
    double error;
  };
  Random random(3);
  std::vector<Run> runs(4500);  // Enough for one tag to count as common.
  ASSERT_OK(store_->Write([&](Database& db) -> absl::Status {
    for (auto& [item, error] : runs) {
      item = {.kind = kRun, .rig = std::string(1, "abc"[random.Below(3)]), .tags = {"common"}};
      if (random.Below(20) == 0) item.tags.insert("rare");
      error = random.Below(50) / 7.0;
      RETURN_IF_ERROR(AddItem(db, item));
      RETURN_IF_ERROR(IndexMetrics(db, item.key, std::vector<Figure>{{"error", error}}));
    }
    return absl::OkStatus();
  }));

  for (int trial = 0; trial < 24; ++trial) {
    ItemQuery query{.kind = kRun,
                    .rig = trial % 2 == 0 ? "" : "b",
                    .tags = {trial % 4 < 2 ? "common" : "rare"},
                    .bounds = {{"error", 1, 1.3}},
                    .order_by = std::vector{"time", "rig", "error"}[trial % 3],
                    .ascending = trial < 12,
                    .page_size = 7};
    if (trial % 5 == 0) query.since = runs[2000].item.created;
    std::vector<std::tuple<double, ItemKey>> sorted;
    for (const auto& [item, error] : runs) {
      if (!item.tags.contains(query.tags[0]) || error < 1 || error > 1.3) continue;
      if ((!query.rig.empty() && item.rig != query.rig) || item.created < query.since) continue;
      sorted.emplace_back(query.order_by == "error" ? error
                          : query.order_by == "rig" ? item.rig[0]
                                                    : 0,
                          item.key);
    }
    std::ranges::sort(sorted);
    if (!query.ascending) std::ranges::reverse(sorted);
    std::vector<ItemKey> expected, listed;
    for (const auto& [value, key] : sorted) expected.push_back(key);
    do {
      ASSERT_OK_AND_ASSIGN(const ItemPage page,
                           store_->Read([&](Database& db) { return ListItems(db, query); }));
      for (const Item& item : page.items) listed.push_back(item.key);
      query.page_token = page.next_page_token;
    } while (!query.page_token.empty());
    EXPECT_FALSE(expected.empty());
    EXPECT_EQ(listed, expected) << "trial " << trial;
  }
}

TEST_F(StoreTest, ItemsThatLackTheMetricComeLastOnEveryPageSize) {
  Random random(4);
  std::vector<std::tuple<double, ItemKey>> measured;
  std::vector<ItemKey> lacking;
  ASSERT_OK(store_->Write([&](Database& db) -> absl::Status {
    for (int i = 0; i < 60; ++i) {
      Item item{.kind = kRun, .rig = i % 3 == 0 ? "other" : "tank"};
      const Figure figure{random.Below(2) == 0 ? "error" : "cost", 1.0 * random.Below(4)};
      RETURN_IF_ERROR(AddItem(db, item));
      RETURN_IF_ERROR(IndexMetrics(db, item.key, std::vector{figure}));
      if (item.rig != "tank") continue;
      if (figure.name == "error") measured.emplace_back(figure.value, item.key);
      if (figure.name != "error") lacking.push_back(item.key);
    }
    return absl::OkStatus();
  }));
  std::ranges::sort(measured);

  for (const bool ascending : {true, false}) {
    std::vector<ItemKey> expected;
    for (const auto& [value, key] : measured) expected.push_back(key);
    expected.insert(expected.end(), lacking.begin(), lacking.end());
    for (int size = 1; size <= 41; ++size) {
      ItemQuery query{.kind = kRun,
                      .rig = "tank",
                      .order_by = "error",
                      .ascending = ascending,
                      .page_size = size};
      std::vector<ItemKey> listed;
      do {
        ASSERT_OK_AND_ASSIGN(const ItemPage page,
                             store_->Read([&](Database& db) { return ListItems(db, query); }));
        EXPECT_EQ(page.items.size(), std::min<std::size_t>(size, expected.size() - listed.size()));
        for (const Item& item : page.items) listed.push_back(item.key);
        query.page_token = page.next_page_token;
      } while (!query.page_token.empty() && !HasFailure());
      EXPECT_EQ(listed, expected) << "pages of " << size;
    }
    std::ranges::reverse(measured);
    std::ranges::reverse(lacking);
  }
}

}  // namespace
}  // namespace flyball
