flyball_library(flyball_runtime SOURCES *.cc kernels/*.cc USES flyball_rig)
