cmake_minimum_required(VERSION 3.22)
project(berth VERSION 0.1.0 LANGUAGES C CXX)

option(BERTH_UNITY "Compile files in batches: quick from scratch, slow after a small edit" ON)
option(BERTH_WERROR "Treat compiler warnings as errors" OFF)
set(BERTH_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/folders.cmake)
include(cmake/embed.cmake)

# A folder can include only what it names here, and may name only folders above it.
berth_folder(model USES fmt::fmt tl::expected absl::flat_hash_map absl::hash absl::time)
berth_folder(nodedb USES berth_model)
berth_folder(jobdb USES berth_model)
berth_folder(scheduler USES berth_nodedb berth_jobdb)
berth_folder(os USES berth_model Threads::Threads
             PRIVATE spdlog::spdlog nlohmann_json::nlohmann_json)
add_subdirectory(proto)
berth_folder(net USES berth_os protobuf::libprotobuf
             PRIVATE PkgConfig::grpc grpc_reflection Boost::headers OpenSSL::SSL CURL::libcurl
                     ZLIB::ZLIB ${CJOSE} ${WSLAY} absl::strings absl::synchronization
                     nlohmann_json::nlohmann_json)
berth_folder(spec WIRE USES berth_os berth_proto nlohmann_json::nlohmann_json PRIVATE yaml-cpp
             PkgConfig::zstd)
berth_folder(store WIRE USES berth_spec PRIVATE PkgConfig::pqxx OpenSSL::Crypto absl::strings)
berth_folder(kube WIRE USES berth_spec berth_net PRIVATE OpenSSL::Crypto)
berth_folder(server WIRE USES berth_scheduler berth_store berth_kube
             PRIVATE Boost::headers prometheus-cpp::core OpenSSL::Crypto crypt absl::strings)
berth_folder(executor WIRE USES berth_kube PRIVATE PkgConfig::re2 absl::strings)
berth_folder(simulator USES berth_scheduler berth_spec PRIVATE berth_net absl::strings)
berth_folder(cli WIRE USES berth_server berth_executor berth_simulator PRIVATE CLI11::CLI11 absl::strings)

add_subdirectory(migrations)
add_subdirectory(spec/job_files/sbatch)
# libpqxx 7.8 links only with code that is compiled as C++17.
set_source_files_properties(store/postgres/pqxx_connection.cpp PROPERTIES COMPILE_OPTIONS -std=gnu++17
                            SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(berth cli/main.cpp)
target_link_libraries(berth PRIVATE berth_cli OpenSSL::Crypto)
# Messages are made on one thread and freed on another, at which glibc's malloc spends a third of a
# busy server's time. Sanitizers bring their own.
if(NOT BERTH_SANITIZE)
  target_link_libraries(berth PRIVATE ${JEMALLOC})
endif()
target_compile_options(berth_cli PRIVATE $<$<CONFIG:Release>:-O1>)

add_subdirectory(server/web)
add_subdirectory(packaging)
target_link_libraries(berth_server PRIVATE berth_web)
target_link_libraries(berth_cli PRIVATE berth_completion)

add_subdirectory(test EXCLUDE_FROM_ALL)
add_subdirectory(bench EXCLUDE_FROM_ALL)
