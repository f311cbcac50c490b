# fuzz_test replays the corpus in every build. scripts/fuzz builds `fuzzer` with clang.

add_executable(fuzz_test corpus_test.cpp targets.cpp)
target_link_libraries(fuzz_test PRIVATE berth_executor berth_simulator catch_main)
set_target_properties(fuzz_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
add_dependencies(tests fuzz_test)

if(NOT BERTH_FUZZ)
  return()
endif()

# Only the parsers are compiled, which takes a fraction of the time that their whole folders would.
set(root ${PROJECT_SOURCE_DIR})
file(GLOB_RECURSE folders CONFIGURE_DEPENDS ${root}/model/*.cpp ${root}/spec/*.cpp)
set(files os/files os/log kube/object kube/watch_frames executor/categories executor/reports
          executor/kubernetes/pod_state simulator/traces/itp simulator/traces/job_list
          simulator/traces/rows simulator/traces/sacct simulator/traces/sacct_table
          simulator/traces/sacct_values simulator/traces/swf simulator/traces/trace_fields)
list(TRANSFORM files REPLACE "(.+)" "${root}/\\1.cpp")
add_executable(fuzzer fuzzer.cpp targets.cpp ${folders} ${files} ${root}/net/text/encoding.cpp)
set_source_files_properties(${folders} PROPERTIES UNITY_GROUP model_and_spec)
set_source_files_properties(${files} targets.cpp PROPERTIES UNITY_GROUP rest)
set_target_properties(fuzzer PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_include_directories(fuzzer PRIVATE ${root})
set(checks -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(fuzzer PRIVATE -O1 -gline-tables-only -ffunction-sections ${checks})
target_link_options(fuzzer PRIVATE -Wl,--gc-sections ${checks})
target_link_libraries(fuzzer PRIVATE berth_proto fmt::fmt tl::expected absl::flat_hash_map absl::hash
                      absl::strings absl::time nlohmann_json::nlohmann_json spdlog::spdlog yaml-cpp
                      PkgConfig::re2 ZLIB::ZLIB)
