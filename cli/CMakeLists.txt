# Each command's file registers it with main.cc.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_executable(siglane ${sources})
target_compile_definitions(siglane PRIVATE SIGLANE_VERSION="${PROJECT_VERSION}")
target_link_libraries(siglane PRIVATE
  siglane_crypto siglane_proto siglane_bgpsec siglane_server siglane_client
  siglane_files siglane_loadtest siglane_provider_stub
  CLI11::CLI11 nlohmann_json::nlohmann_json absl::str_format)
