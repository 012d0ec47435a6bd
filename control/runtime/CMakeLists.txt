flyball_library(flyball_runtime SOURCES *.cc excitation/*.cc USES flyball_rig)
