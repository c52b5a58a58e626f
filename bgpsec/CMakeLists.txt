# The codec alone, for clients that must not carry the pool and the cache.
set(codec path/attribute.cc path/prefix.cc)
add_library(siglane_bgpsec_path STATIC ${codec})
target_link_libraries(siglane_bgpsec_path PUBLIC siglane_crypto)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cc)
list(REMOVE_ITEM sources ${codec})
add_library(siglane_bgpsec STATIC ${sources})
target_link_libraries(siglane_bgpsec
  PUBLIC siglane_bgpsec_path siglane_precompute absl::flat_hash_map
  PRIVATE Boost::headers nlohmann_json::nlohmann_json)
