file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(siglane_precompute STATIC ${sources})
target_link_libraries(siglane_precompute
  PUBLIC siglane_crypto absl::flat_hash_map Threads::Threads)
