pkg_check_modules(toml REQUIRED IMPORTED_TARGET tomlplusplus)
pkg_check_modules(muparser REQUIRED IMPORTED_TARGET muparser)

flyball_library(flyball_rig SOURCES *.cc)
target_link_libraries(flyball_rig PRIVATE PkgConfig::toml PkgConfig::muparser)
