flyball_test(design_test SOURCES *_test.cc USES flyball_learning flyball_allocations)
