# Each NAME_bench.cpp is a program of its own.

add_custom_target(benchmarks)
file(GLOB programs CONFIGURE_DEPENDS *_bench.cpp)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE berth_scheduler berth_store berth_kube)
  # As the server has it.
  if(NOT BERTH_SANITIZE)
    target_link_libraries(${name} PRIVATE ${JEMALLOC})
  endif()
  add_dependencies(benchmarks ${name})
endforeach()
