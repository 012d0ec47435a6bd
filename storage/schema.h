#pragma once

#include "storage/sqlite.h"

namespace flyball {

// The server's database. docs/formats.md describes it.
const Schema& StoreSchema();

}  // namespace flyball
