siglane_test(pkcs11_test SOURCES operations_test.cc programs_test.cc resilience_test.cc token_test.cc
             LIBRARIES ${CMAKE_DL_LIBS})
target_include_directories(pkcs11_test SYSTEM PRIVATE "${SIGLANE_p11_kit_INCLUDE}")
target_compile_definitions(pkcs11_test PRIVATE SIGLANE_PKCS11="$<TARGET_FILE:siglane_pkcs11>")
add_dependencies(pkcs11_test siglane siglane_pkcs11)
