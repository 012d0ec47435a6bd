#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "storage/items.h"
#include "storage/store.h"
#include "tests/support/status_matchers.h"

namespace flyball {

// A store in a folder of its own.
class StoreTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    Reopen();
  }

  void TearDown() override {
    store_.reset();
    std::filesystem::remove_all(folder_);
  }

  void Reopen() {
    store_.reset();
    ASSERT_OK_AND_ASSIGN(store_, Store::Open(path()));
  }

  ItemKey NewRun() {
    Item item{.kind = kRun};
    EXPECT_OK(store_->Write([&](Database& db) { return AddItem(db, item); }));
    return item.key;
  }

  std::string path() const { return folder_ + "/test.db"; }

  std::string folder_ = testing::TempDir() + "flyball-store-XXXXXX";
  std::unique_ptr<Store> store_;
};

}  // namespace flyball
