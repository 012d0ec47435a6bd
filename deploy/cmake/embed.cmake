# flyball_embed(TARGET FUNCTION FOLDER globs...) compiles files into TARGET. It defines
#
#   const std::map<std::string_view, std::string_view>& flyball::FUNCTION();
#
# which gives each file's bytes by its path inside FOLDER. The globs are relative to FOLDER too.
function(flyball_embed target function folder)
  list(TRANSFORM ARGN PREPEND ${folder}/)
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${function}.cc)
  add_custom_command(OUTPUT ${source} DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DSOURCE=${source} -DFUNCTION=${function} -DFOLDER=${folder}
      "-DFILES=${files}" -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endfunction()

# The build runs this file as a script, to write that source.
if(CMAKE_SCRIPT_MODE_FILE)
  set(entries "")
  foreach(file IN LISTS FILES)
    file(RELATIVE_PATH name ${FOLDER} ${file})
    file(READ ${file} bytes HEX)
    string(REGEX REPLACE ".." "\\\\x\\0" bytes "${bytes}")
    string(APPEND entries "      {\"${name}\"sv, \"${bytes}\"sv},\n")
  endforeach()
  file(WRITE ${SOURCE} "#include <map>
#include <string_view>

namespace flyball {

const std::map<std::string_view, std::string_view>& ${FUNCTION}() {
  using namespace std::string_view_literals;
  static const std::map<std::string_view, std::string_view> files = {
${entries}  };
  return files;
}

}  // namespace flyball
")
endif()
