siglane_test(access_test
  SOURCES configuration_test.cc access_test.cc agreement_test.cc
  LIBRARIES siglane_test_server siglane_server siglane_health_proto_stubs
            nlohmann_json::nlohmann_json)
target_compile_definitions(access_test
  PRIVATE SIGLANE_DOCS_DIR="${PROJECT_SOURCE_DIR}/docs")
