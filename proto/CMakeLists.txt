# Only messages and descriptors are generated: net/ serves and calls methods by descriptor.

file(GLOB_RECURSE contracts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.proto)
set(out ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${out})

set(sources)
foreach(contract ${contracts})
  string(REGEX REPLACE "\\.proto$" "" stem ${contract})
  add_custom_command(
    OUTPUT ${out}/${stem}.pb.cc ${out}/${stem}.pb.h
    COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=${out} ${contract}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS ${contract}
    VERBATIM)
  list(APPEND sources ${out}/${stem}.pb.cc)
endforeach()
add_custom_target(berth_generated DEPENDS ${sources})

add_library(berth_proto STATIC ${sources})
add_dependencies(berth_proto berth_generated)
target_include_directories(berth_proto SYSTEM PUBLIC ${out})
target_link_libraries(berth_proto PUBLIC protobuf::libprotobuf)
target_compile_options(berth_proto PRIVATE -w $<$<CONFIG:Release>:-O1>)
# Every job passes through these.
foreach(stem armada/submit berth/storage berth/v1/executors k8s/pod k8s/quantity)
  set_source_files_properties(${out}/${stem}.pb.cc PROPERTIES COMPILE_OPTIONS
                              $<$<CONFIG:Release>:-O2>)
endforeach()
