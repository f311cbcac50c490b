# Every library comes from the distribution; scripts/lib/packages.sh lists the packages.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Protobuf MODULE REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)
find_package(CURL MODULE REQUIRED)
foreach(package absl CLI11 fmt nlohmann_json prometheus-cpp spdlog tl-expected yaml-cpp)
  find_package(${package} CONFIG REQUIRED)
endforeach()

pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++)
pkg_check_modules(pqxx REQUIRED IMPORTED_TARGET libpqxx libpq)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

# Its pkg-config file asks for Jansson's headers, which its own do not need.
find_library(CJOSE cjose REQUIRED)
find_library(WSLAY wslay REQUIRED)
find_library(JEMALLOC jemalloc REQUIRED)
find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)
add_library(grpc_reflection INTERFACE)
target_link_libraries(grpc_reflection INTERFACE ${GRPC_REFLECTION})
