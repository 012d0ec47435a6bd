find_package(SQLite3 REQUIRED)

flyball_library(flyball_sqlite SOURCES sqlite.cc USES SQLite::SQLite3)
flyball_library(flyball_spool SOURCES spool.cc USES flyball_sqlite)
