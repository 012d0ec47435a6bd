flyball_library(flyball_links SOURCES *.cc USES flyball_rig)
