// What every `list` command has in common.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "client/api/connection.h"
#include "client/cli/command.h"
#include "client/cli/json.h"
#include "client/cli/terminal.h"
#include "client/views/item.h"
#include "flyball/v1/common.pb.h"

namespace flyball {

// The filters, order and paging of a list.
std::vector<Parameter> QueryParameters();

// Prints a list page by page, as a table or as a JSON array.
class Listing {
 public:
  // The columns that come between an item's id, name, rig and time, and its user, tags and note.
  Listing(const Arguments& arguments, std::vector<std::string> columns);

  // `items` picks the items out of a page, and `cells` gives one item's columns.
  template <typename Stub, typename Page>
  absl::Status Print(Connection::Unary<Stub, v1::Query, Page> list, auto items, auto cells) {
    return PrintPages(
        [&](const Connection& server, const v1::Query& query) -> absl::StatusOr<std::string> {
          ASSIGN_OR_RETURN(const Page page, server.Call(list, query));
          for (const auto& item : items(page)) {
            ++count_;
            arguments_.json() ? json_.Print(ItemJson(item)) : Add(item.meta(), cells(item));
          }
          return page.next_page_token();
        });
  }

 private:
  using Fetch = std::function<absl::StatusOr<std::string>(const Connection&, const v1::Query&)>;

  absl::Status PrintPages(const Fetch& fetch);
  void Add(const v1::Meta& meta, const std::vector<std::string>& cells);

  const Arguments& arguments_;
  TextTable table_;
  JsonRows json_;
  std::int64_t count_ = 0;
};

}  // namespace flyball
