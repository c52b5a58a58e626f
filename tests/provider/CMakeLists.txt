siglane_test(provider_test
  SOURCES library_test.cc programs_test.cc site.cc
  LIBRARIES siglane_provider_stub OpenSSL::SSL)
set_source_files_properties(site.cc PROPERTIES
  COMPILE_DEFINITIONS SIGLANE_PROVIDER="$<TARGET_FILE:siglane_provider>")
add_dependencies(provider_test siglane siglane_provider)
