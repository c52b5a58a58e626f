add_library(siglane_precompute STATIC
  key_cache.cc nonce_generator.cc nonce_pool.cc rfc6979.cc sightings.cc signer.cc
  signing_engine.cc verifier.cc)
target_link_libraries(siglane_precompute
  PUBLIC siglane_crypto absl::flat_hash_map Threads::Threads)
