find_package(tomlplusplus CONFIG REQUIRED)

# What runs for each route. It has no sockets, so that it can be fuzzed.
file(GLOB sources CONFIGURE_DEPENDS messages/*.cc routes/*.cc)
add_library(siglane_gateway_routes STATIC ${sources})
target_include_directories(siglane_gateway_routes PUBLIC "${PROJECT_SOURCE_DIR}/client/include")
target_link_libraries(siglane_gateway_routes PUBLIC siglane_bgpsec Boost::headers)

# The log, the metrics and the reading of TOML are the server's.
file(GLOB sources CONFIGURE_DEPENDS *.cc config/*.cc sockets/*.cc)
add_library(siglane_gateway STATIC ${sources})
target_compile_options(siglane_gateway PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_definitions(siglane_gateway PRIVATE SIGLANE_VERSION="${PROJECT_VERSION}")
target_link_libraries(siglane_gateway
  PUBLIC siglane_client
  PRIVATE siglane_gateway_routes siglane_server tomlplusplus::tomlplusplus)
