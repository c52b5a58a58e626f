include(CMakePackageConfigHelpers)

# Static, for our own binary and plugins.
add_library(siglane_client STATIC
  lib/api.cc lib/batch.cc lib/call.cc lib/shared_queue.cc lib/failure.cc lib/fleet.cc
  lib/item.cc lib/key_watch.cc lib/link.cc lib/lookup.cc lib/poller.cc lib/queue.cc
  lib/results.cc lib/settings.cc lib/tls.cc)
target_include_directories(siglane_client PUBLIC include)
target_link_libraries(siglane_client PUBLIC
  siglane_address absl::flat_hash_map OpenSSL::SSL Threads::Threads)
# Debian 12 has a CMake config for neither.
foreach(library_and_header "nghttp2;nghttp2/nghttp2.h" "cares;ares.h")
  list(POP_FRONT library_and_header name header)
  find_library(SIGLANE_${name}_LIBRARY ${name} REQUIRED)
  find_path(SIGLANE_${name}_INCLUDE ${header} REQUIRED)
  target_link_libraries(siglane_client PUBLIC "${SIGLANE_${name}_LIBRARY}")
  target_include_directories(siglane_client SYSTEM PUBLIC "${SIGLANE_${name}_INCLUDE}")
endforeach()

# The same objects, as they are installed.
add_library(siglane_shared SHARED $<TARGET_OBJECTS:siglane_client>)
add_library(siglane::client ALIAS siglane_shared)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(siglane_shared PROPERTIES
  OUTPUT_NAME siglane EXPORT_NAME client SOVERSION 1 VERSION 1.0.0
  LINKER_LANGUAGE CXX LINK_DEPENDS "${exports}")
target_link_libraries(siglane_shared PRIVATE siglane_client)
target_include_directories(siglane_shared INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
# nodelete: its fork handlers and OpenSSL context outlive a dlclose.
target_link_options(siglane_shared PRIVATE
  "LINKER:--version-script=${exports}" LINKER:-z,nodelete LINKER:--as-needed)

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/siglane")
install(TARGETS siglane_shared EXPORT siglane)
install(DIRECTORY include/siglane TYPE INCLUDE)
install(EXPORT siglane NAMESPACE siglane:: FILE siglane-targets.cmake
        DESTINATION "${package}")
file(CONFIGURE OUTPUT siglane-config.cmake @ONLY CONTENT
     "include(\"\${CMAKE_CURRENT_LIST_DIR}/siglane-targets.cmake\")\n")
write_basic_package_version_file(siglane-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/siglane-config.cmake"
              "${CMAKE_CURRENT_BINARY_DIR}/siglane-config-version.cmake"
        DESTINATION "${package}")

# Relative, since the prefix may be chosen as late as `cmake --install`.
file(RELATIVE_PATH libdir_to_includedir "${CMAKE_INSTALL_FULL_LIBDIR}"
     "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(siglane.pc.in siglane.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/siglane.pc"
        DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

add_subdirectory(srx)
add_subdirectory(provider)
add_subdirectory(pkcs11)
