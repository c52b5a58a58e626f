add_library(siglane_pkcs11 MODULE exports.cc key_table.cc mechanism.cc object.cc
            service.cc token.cc unsupported.cc)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(siglane_pkcs11 PROPERTIES
  OUTPUT_NAME siglane-pkcs11 LINK_DEPENDS "${exports}")
target_compile_definitions(siglane_pkcs11 PRIVATE
  SIGLANE_VERSION_MAJOR=${PROJECT_VERSION_MAJOR} SIGLANE_VERSION_MINOR=${PROJECT_VERSION_MINOR})
target_include_directories(siglane_pkcs11 SYSTEM PRIVATE "${SIGLANE_p11_kit_INCLUDE}")
target_link_libraries(siglane_pkcs11 PRIVATE siglane_client siglane_crypto)
# nodelete: the fork handlers outlive a dlclose. Bsymbolic: every other module
# in the program has functions of the same names.
target_link_options(siglane_pkcs11 PRIVATE "LINKER:--version-script=${exports}"
  LINKER:-z,nodelete LINKER:-Bsymbolic LINKER:--as-needed)
install(TARGETS siglane_pkcs11 LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
install(CODE "
  set(build [[${PROJECT_BINARY_DIR}]])
  set(lib_dir [[${CMAKE_INSTALL_LIBDIR}]])
  set(data_dir [[${CMAKE_INSTALL_DATADIR}]])
  include([[${PROJECT_SOURCE_DIR}/cmake/install_p11_kit.cmake]])")
