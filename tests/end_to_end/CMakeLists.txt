# For any test that calls the real binary through gRPC.
add_library(siglane_test_server INTERFACE)
target_sources(siglane_test_server INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}/running_server.cc")
target_link_libraries(siglane_test_server INTERFACE siglane_test_support siglane_proto_stubs)
add_dependencies(siglane_test_server siglane)

file(GLOB sources CONFIGURE_DEPENDS *_test.cc ../access/*_test.cc)
siglane_test(end_to_end_test SOURCES ${sources} ../bgpsec/oracle.cc
  LIBRARIES siglane_test_server siglane_bgpsec nlohmann_json::nlohmann_json)
