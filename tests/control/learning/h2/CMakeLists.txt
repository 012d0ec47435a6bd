flyball_test(neural_h2_test SOURCES *_test.cc USES flyball_learning flyball_allocations)
