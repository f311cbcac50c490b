# berth_embed(TARGET FILE...) makes a library in which each file is a std::string_view in
# berth::embedded: app.js becomes app_js. The build runs this file as a script to write the source.

if(CMAKE_SCRIPT_MODE_FILE)
  set(source "#include <string_view>\nnamespace berth::embedded {\n")
  foreach(file ${FILES})
    get_filename_component(name ${file} NAME)
    string(MAKE_C_IDENTIFIER ${name} name)
    file(SIZE ${file} size)
    file(READ ${file} digits HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${digits}")
    string(APPEND source "extern const std::string_view ${name}{\"${bytes}\", ${size}};\n")
  endforeach()
  file(WRITE ${OUTPUT} "${source}}\n")
  return()
endif()

function(berth_embed target)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} "-DFILES=${ARGN}" -DOUTPUT=${output}
            -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    VERBATIM)
  add_library(${target} STATIC ${output})
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()
