pkg_check_modules(OpenBLAS REQUIRED IMPORTED_TARGET openblas)

flyball_library(flyball_learning SOURCES *.cc */*.cc */*/*.cc HEADERS eigen
  USES flyball_runtime PkgConfig::OpenBLAS)
# Lets the loops over batches be vectorised.
set_source_files_properties(numerics/batch.cc PROPERTIES
  COMPILE_OPTIONS "-fopenmp-simd;-fno-trapping-math" SKIP_PRECOMPILE_HEADERS ON)
# The same for a twin's square roots.
set_source_files_properties(identification/predictor.cc identification/sensitivity.cc PROPERTIES
  COMPILE_OPTIONS "-fno-math-errno;-fno-trapping-math" SKIP_PRECOMPILE_HEADERS ON)
