flyball_test(train_test SOURCES train_test.cc USES flyball_learning)
