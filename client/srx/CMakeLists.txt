# The name is that of NIST's own plugin, which GoBGPSRx links directly.
add_library(siglane_srx SHARED exports.cc hash_message.cc key_list.cc plugin.cc)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(siglane_srx PROPERTIES OUTPUT_NAME SRxBGPSecOpenSSL
                                             LINK_DEPENDS "${exports}")
target_link_libraries(siglane_srx PRIVATE siglane_client siglane_bgpsec_path
                                          absl::flat_hash_map ${CMAKE_DL_LIBS})
# nodelete: the client's fork handlers and OpenSSL context outlive a dlclose.
target_link_options(siglane_srx PRIVATE "LINKER:--version-script=${exports}"
                                        LINKER:-z,nodelete)
# In a folder of its own, where it cannot shadow NIST's.
install(TARGETS siglane_srx LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/siglane")

# gobgpd asks for this name, and would otherwise take NIST's library in silence.
set(versioned "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libSRxBGPSecOpenSSL.so.3")
add_custom_command(TARGET siglane_srx POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E create_symlink "$<TARGET_FILE_NAME:siglane_srx>" "${versioned}"
  VERBATIM)
install(FILES "${versioned}" DESTINATION "${CMAKE_INSTALL_LIBDIR}/siglane")
