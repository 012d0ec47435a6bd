flyball_test(run_metrics_test
  SOURCES *_test.cc ${PROJECT_SOURCE_DIR}/server/history/run_metrics.cc USES flyball_rig)
