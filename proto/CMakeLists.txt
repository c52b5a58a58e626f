set(generated "${PROJECT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}")

set(sources)
foreach(name IN ITEMS signature)
  set(stem "${generated}/siglane/v1/${name}")
  add_custom_command(
    OUTPUT "${stem}.pb.cc" "${stem}.pb.h" "${stem}.grpc.pb.cc" "${stem}.grpc.pb.h"
    COMMAND protobuf::protoc -I "${CMAKE_CURRENT_SOURCE_DIR}"
            --cpp_out "${generated}" --grpc_out "${generated}"
            "--plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>"
            "siglane/v1/${name}.proto"
    DEPENDS "siglane/v1/${name}.proto"
    VERBATIM)
  list(APPEND sources "${stem}.pb.cc" "${stem}.grpc.pb.cc")
endforeach()

add_library(siglane_proto STATIC ${sources} address.cc)
target_include_directories(siglane_proto SYSTEM PUBLIC "${generated}")
target_link_libraries(siglane_proto PUBLIC gRPC::grpc++ protobuf::libprotobuf
                                           absl::statusor absl::strings)
