pkg_check_modules(OpenBLAS REQUIRED IMPORTED_TARGET openblas)

flyball_library(flyball_learning SOURCES *.cc */*.cc HEADERS eigen
  USES flyball_runtime PkgConfig::OpenBLAS)
