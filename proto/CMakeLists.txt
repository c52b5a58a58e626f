# Apart, for the client library, which links no gRPC.
add_library(siglane_address STATIC address.cc)
target_link_libraries(siglane_address PUBLIC absl::statusor absl::strings)

set(generated "${PROJECT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}")

# gRPC's generated clients, which only tests call through.
add_library(siglane_proto_stubs STATIC EXCLUDE_FROM_ALL)
target_compile_options(siglane_proto_stubs PRIVATE -O0)

# siglane_proto_library(TARGET path/without/extension...): the messages.
function(siglane_proto_library target)
  set(messages)
  set(stubs)
  foreach(name IN LISTS ARGN)
    set(stem "${generated}/${name}")
    add_custom_command(
      OUTPUT "${stem}.pb.cc" "${stem}.pb.h" "${stem}.grpc.pb.cc" "${stem}.grpc.pb.h"
      COMMAND protobuf::protoc -I "${CMAKE_CURRENT_SOURCE_DIR}"
              --cpp_out "${generated}" --grpc_out "${generated}"
              "--plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>"
              "${name}.proto"
      DEPENDS "${name}.proto"
      VERBATIM)
    list(APPEND messages "${stem}.pb.cc")
    list(APPEND stubs "${stem}.grpc.pb.cc")
  endforeach()
  add_library(${target} STATIC ${messages})
  target_include_directories(${target} SYSTEM PUBLIC "${generated}")
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(${target} PUBLIC gRPC::grpc++ protobuf::libprotobuf)

  target_sources(siglane_proto_stubs PRIVATE ${stubs})
  target_link_libraries(siglane_proto_stubs PUBLIC ${target})
endfunction()

siglane_proto_library(siglane_proto siglane/v1/signature siglane/v1/bgpsec
                      siglane/v1/agreement)
target_link_libraries(siglane_proto PUBLIC siglane_address)

# Apart, because a program that links our client may have its own copy, and
# Protobuf aborts on a second definition.
siglane_proto_library(siglane_health_proto grpc/health/v1/health)
