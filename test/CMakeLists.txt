# One program per folder: test/nodedb/*.cpp becomes nodedb_test.

find_package(Catch2 CONFIG REQUIRED)
if(Catch2_VERSION VERSION_LESS 3)
  add_library(catch_main STATIC support/catch2_main.cpp)
  target_link_libraries(catch_main PUBLIC Catch2::Catch2)
else()
  add_library(catch_main INTERFACE)
  target_link_libraries(catch_main INTERFACE Catch2::Catch2WithMain)
endif()

# Tests spend their time in the libraries, so optimising them only slows the build.
add_compile_options(-O0)
add_compile_definitions(BERTH_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
include_directories(.)

add_custom_target(tests)
foreach(folder model nodedb jobdb scheduler os net spec store kube server executor simulator cli)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(sources)
    add_executable(${folder}_test ${sources})
    target_link_libraries(${folder}_test PRIVATE berth_${folder} catch_main)
    berth_share_header_cost(${folder}_test ${CMAKE_CURRENT_SOURCE_DIR}/support/catch.h)
    add_dependencies(tests ${folder}_test)
  endif()
endforeach()

# A whole deployment, which no one folder has.
file(GLOB sources CONFIGURE_DEPENDS simulation/*.cpp)
add_executable(simulation_test ${sources})
target_link_libraries(simulation_test PRIVATE berth_server berth_executor catch_main)
target_compile_options(simulation_test PRIVATE -O1)
berth_share_header_cost(simulation_test)
add_dependencies(tests simulation_test)

add_subdirectory(fuzz)
