# The server's parts, and the layers below it, within one process.
file(GLOB sources CONFIGURE_DEPENDS *.cc ../bgpsec/*.cc ../proto/*.cc)
siglane_test(server_test SOURCES ${sources}
  LIBRARIES siglane_server nlohmann_json::nlohmann_json)
target_compile_definitions(server_test PRIVATE SIGLANE_DOCS_DIR="${PROJECT_SOURCE_DIR}/docs")
