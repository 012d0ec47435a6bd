pkg_check_modules(log REQUIRED icu-uc uchardet)
# Its pkg-config file asks for one of HDF5, which not every distribution has.
find_library(matio_library matio REQUIRED)
flyball_library(flyball_log_reader
  USES flyball_rig protobuf::libprotobuf ${log_LINK_LIBRARIES} ${matio_library}
  SOURCES column_match.cc *log.cc mat_check.cc recording_reader.cc time*.cc words.cc text/*.cc)
flyball_library(flyball_logs SOURCES table_writer.cc HEADERS api USES flyball_log_reader flyball_proto)
