flyball_library(flyball_rig SOURCES *.cc)
