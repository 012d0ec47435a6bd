flyball_test(irl_test SOURCES *_test.cc USES flyball_learning)
