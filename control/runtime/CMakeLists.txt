flyball_library(flyball_runtime SOURCES *.cc excitation/*.cc kernels/*.cc USES flyball_rig)
