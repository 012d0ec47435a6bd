flyball_library(flyball_sim SOURCES *.cc USES flyball_links)
flyball_program(flyball-sim SOURCES main.cc USES flyball_sim)
