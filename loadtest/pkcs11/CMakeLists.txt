add_executable(siglane_pkcs11_rate EXCLUDE_FROM_ALL main.cc)
target_include_directories(siglane_pkcs11_rate SYSTEM PRIVATE "${SIGLANE_p11_kit_INCLUDE}")
target_link_libraries(siglane_pkcs11_rate PRIVATE siglane_measure CLI11::CLI11 ${CMAKE_DL_LIBS})
