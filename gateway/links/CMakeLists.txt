pkg_check_modules(modbus REQUIRED IMPORTED_TARGET libmodbus)

flyball_library(flyball_links SOURCES *.cc USES flyball_rig)
target_link_libraries(flyball_links PRIVATE PkgConfig::modbus)
