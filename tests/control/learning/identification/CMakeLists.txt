flyball_test(identification_test SOURCES *_test.cc USES flyball_learning)
