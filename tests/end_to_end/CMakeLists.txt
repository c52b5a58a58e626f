# Starts the real binary, for any test that needs a server.
add_library(siglane_test_server STATIC running_server.cc)
target_compile_definitions(siglane_test_server
  PRIVATE SIGLANE_BINARY="$<TARGET_FILE:siglane>")
target_link_libraries(siglane_test_server PUBLIC siglane_test_support siglane_proto_stubs)
add_dependencies(siglane_test_server siglane)

siglane_test(end_to_end_test
  SOURCES signature_test.cc operation_test.cc start_up_test.cc paths_test.cc
          router_keys_test.cc ../bgpsec/oracle.cc
  LIBRARIES siglane_test_server siglane_health_proto_stubs siglane_bgpsec
            nlohmann_json::nlohmann_json)
