include(GNUInstallDirs)

# Apart, because `siglane keys` writes stubs.
add_library(siglane_provider_stub STATIC stub.cc)
target_link_libraries(siglane_provider_stub PUBLIC absl::statusor absl::strings
                                                   OpenSSL::Crypto)

add_library(siglane_provider MODULE builtin.cc decoder.cc key.cc module.cc
            provider.cc service.cc signature.cc store.cc)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(siglane_provider PROPERTIES
  PREFIX "" OUTPUT_NAME siglane LINK_DEPENDS "${exports}"
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/ossl-modules")
set_source_files_properties(module.cc PROPERTIES
  COMPILE_DEFINITIONS SIGLANE_VERSION="${PROJECT_VERSION}")
target_link_libraries(siglane_provider PRIVATE siglane_provider_stub
                                               siglane_client)
# nodelete: the shared client and its fork handlers outlive a dlclose.
target_link_options(siglane_provider PRIVATE
  "LINKER:--version-script=${exports}" LINKER:-z,nodelete LINKER:--as-needed)
# Clang leaves a sanitizer's functions for the program to supply.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_link_options(siglane_provider PRIVATE LINKER:--no-undefined)
endif()
install(TARGETS siglane_provider
        LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/ossl-modules")
