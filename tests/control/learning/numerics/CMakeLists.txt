flyball_test(numerics_test SOURCES *_test.cc USES flyball_learning)
