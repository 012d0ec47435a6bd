find_package(SQLite3 REQUIRED)
pkg_check_modules(xxHash REQUIRED IMPORTED_TARGET libxxhash)

flyball_library(flyball_sqlite SOURCES sqlite.cc USES SQLite::SQLite3)
flyball_library(flyball_spool SOURCES spool.cc spool_file.cc USES flyball_sqlite PkgConfig::xxHash)

flyball_library(flyball_store
  SOURCES access.cc attachments.cc columns.cc gateways.cc items.cc lineage.cc query.cc reserve.cc
    salvage.cc samples.cc schema.cc store.cc upkeep.cc
  USES flyball_sqlite flyball_rig PkgConfig::xxHash)
