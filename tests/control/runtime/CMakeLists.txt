flyball_test(runtime_test SOURCES *_test.cc excitation/*.cc USES flyball_runtime)
