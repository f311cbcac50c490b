# How a source folder becomes a target.

set(BERTH_UNITY_BATCH 12 CACHE STRING "Files per batch; 0 puts a whole folder in one")

set(BERTH_COMMON_HEADERS
    <algorithm> <chrono> <condition_variable> <deque> <filesystem> <functional> <map> <memory>
    <mutex> <optional> <set> <span> <string> <thread> <variant> <vector>
    <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h> <fmt/format.h>
    <tl/expected.hpp>)
set(BERTH_WIRE_HEADERS
    <armada/event.pb.h> <armada/executor_api.pb.h> <google/protobuf/descriptor.pb.h>)

# Headers cost more to compile than our code does, so pay for them once per batch or per target.
function(berth_share_header_cost target)
  if(BERTH_UNITY)
    set_target_properties(${target} PROPERTIES
                          UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${BERTH_UNITY_BATCH})
  else()
    target_precompile_headers(${target} PRIVATE ${BERTH_COMMON_HEADERS} ${ARGN})
  endif()
endfunction()

# berth_folder(NAME [WIRE] USES ... PRIVATE ...) builds NAME/ as the library berth_NAME.
# WIRE marks a folder in which most files read protobuf messages.
function(berth_folder name)
  cmake_parse_arguments(ARG WIRE "" "USES;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$|/node_modules/")
  add_library(berth_${name} STATIC ${sources})
  target_link_libraries(berth_${name} PUBLIC ${ARG_USES} PRIVATE ${ARG_PRIVATE})

  # Each folder has an include root that holds only itself, so an #include of a folder that the
  # target does not use fails to compile.
  set(root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${name} ${root}/${name} SYMBOLIC)
  target_include_directories(berth_${name} PUBLIC ${root})

  if(ARG_WIRE)
    berth_share_header_cost(berth_${name} ${BERTH_WIRE_HEADERS})
  else()
    berth_share_header_cost(berth_${name})
  endif()
endfunction()
