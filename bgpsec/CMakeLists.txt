# The codec alone, for clients that must not carry the pool and the cache.
add_library(siglane_bgpsec_path STATIC attribute.cc hashed_octets.cc prefix.cc)
target_link_libraries(siglane_bgpsec_path PUBLIC siglane_crypto)
