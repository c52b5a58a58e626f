# With the SRx plugin's tests. Like a daemon, it links no plugin and no gRPC.
siglane_test(plugins_test
  SOURCES curves_test.cc keys_test.cc programs_test.cc site.cc tls_test.cc
          ../client/srx_driver.cc ../client/srx_server_test.cc ../client/srx_test.cc
  LIBRARIES siglane_provider_stub OpenSSL::SSL nlohmann_json::nlohmann_json
            ${CMAKE_DL_LIBS})
target_compile_definitions(plugins_test PRIVATE
  SIGLANE_PROVIDER="$<TARGET_FILE:siglane_provider>"
  SIGLANE_SRX_PLUGIN="$<TARGET_FILE:siglane_srx>")
add_dependencies(plugins_test siglane siglane_provider siglane_srx)
target_link_options(plugins_test PRIVATE LINKER:--export-dynamic-symbol=sca_FindDirInSKI)
