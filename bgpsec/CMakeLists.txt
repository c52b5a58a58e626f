# The codec alone, for clients that must not carry the pool and the cache.
add_library(siglane_bgpsec_path STATIC attribute.cc hashed_octets.cc prefix.cc)
target_link_libraries(siglane_bgpsec_path PUBLIC siglane_crypto)

add_library(siglane_bgpsec STATIC
  explain.cc json_reader.cc key_files.cc mrt_reader.cc path_signer.cc
  path_validator.cc route.cc router_keys.cc rtr_client.cc rtr_pdu.cc
  rtr_records.cc slices.cc update.cc)
target_link_libraries(siglane_bgpsec
  PUBLIC siglane_bgpsec_path siglane_precompute absl::flat_hash_map
  PRIVATE nlohmann_json::nlohmann_json)
