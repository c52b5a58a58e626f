# What runs for each item or route.
file(GLOB sources CONFIGURE_DEPENDS batch/*.cc bgpsec/*.cc calls/*.cc items/*.cc)
add_library(siglane_cli_items OBJECT ${sources} command.cc)
target_link_libraries(siglane_cli_items PUBLIC
  siglane_crypto siglane_bgpsec siglane_client siglane_files siglane_proto
  nlohmann_json::nlohmann_json absl::str_format)

# What runs once: all the flags, with CLI11, and the reports. -O1 is the least
# for it, since the linker may pick its copy of a template that others use too.
file(GLOB sources CONFIGURE_DEPENDS commands/*.cc keys/*.cc load/*.cc rotate/*.cc status/*.cc)
add_executable(siglane main.cc ${sources})
target_compile_options(siglane PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_definitions(siglane PRIVATE SIGLANE_VERSION="${PROJECT_VERSION}")
target_link_libraries(siglane PRIVATE
  siglane_cli_items siglane_gateway siglane_server siglane_loadtest siglane_provider_stub CLI11::CLI11)
