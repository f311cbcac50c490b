# Embeds NNNN_name.sql as rows of an array that store/schema/schema.cpp includes.

file(GLOB scripts CONFIGURE_DEPENDS *.sql)
set(rows "")
foreach(script ${scripts})
  get_filename_component(name ${script} NAME_WE)
  file(READ ${script} sql)
  string(APPEND rows "Migration{\"${name}\", R\"sql(${sql})sql\"},\n")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scripts})
file(CONFIGURE OUTPUT migrations.inc CONTENT "@rows@" @ONLY)
target_include_directories(berth_store SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
