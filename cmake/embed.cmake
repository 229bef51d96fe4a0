# embed_text(TARGET FUNCTION HEADER FILE...) builds text files into TARGET. HEADER, such as
# "server/page_files.h", defines FUNCTION(), which maps each file's name to its content.
function(embed_text target function header)
  set(entries "")
  foreach(file IN LISTS ARGN)
    file(READ ${file} content)
    cmake_path(GET file FILENAME name)
    string(APPEND entries "      {\"${name}\", R\"embedded(${content})embedded\"},\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/embedded/${header} @ONLY CONTENT [[
#pragma once
#include <map>
#include <string_view>

namespace kgserve {
inline const auto& @function@() {
  static const std::map<std::string_view, std::string_view> files = {
@entries@  };
  return files;
}
}  // namespace kgserve
]])
  target_include_directories(${target} SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/embedded)
endfunction()
