# What `cmake --install` and the Debian package hold. The client library and
# the plugins have their rules in their own folders.

set(deploy "${PROJECT_SOURCE_DIR}/deploy")
set(data "${CMAKE_INSTALL_DATADIR}/siglane")

install(TARGETS siglane)
install(DIRECTORY proto/siglane DESTINATION "${data}/proto")
install(FILES "${deploy}/siglane.toml" "${deploy}/haproxy.cfg" DESTINATION "${data}")
install(FILES "${deploy}/prometheus/alerts.yaml" DESTINATION "${data}/prometheus")
install(FILES "${deploy}/grafana/dashboards/siglane.json" DESTINATION "${data}/grafana")
install(CODE "
  set(source [[${PROJECT_SOURCE_DIR}]])
  set(build [[${PROJECT_BINARY_DIR}]])
  set(doc_dir [[${CMAKE_INSTALL_DOCDIR}]])
  include([[${CMAKE_CURRENT_LIST_DIR}/install_docs.cmake]])")

# Everything that is installed, without the tests and benchmarks.
add_custom_target(installed)
add_dependencies(installed siglane siglane_shared siglane_srx siglane_provider siglane_pkcs11)

# The manual is made from --help, which a cross-compiled program cannot print.
if(NOT CMAKE_CROSSCOMPILING)
  set(manual "${PROJECT_BINARY_DIR}/siglane.1.gz")
  add_custom_command(
    OUTPUT "${manual}"
    COMMAND "${deploy}/man/generate" "$<TARGET_FILE:siglane>" "${manual}"
    DEPENDS siglane "${deploy}/man/generate" "${deploy}/man/help.awk"
            "${deploy}/man/siglane.1.in"
    VERBATIM)
  add_custom_target(manual ALL DEPENDS "${manual}")
  add_dependencies(installed manual)
  install(FILES "${manual}" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
endif()

# systemd and udev look in lib/, whatever the folder for libraries is.
install(FILES "${deploy}/systemd/sysusers.conf" DESTINATION lib/sysusers.d
        RENAME siglane.conf)
install(FILES "${deploy}/systemd/udev.rules" DESTINATION lib/udev/rules.d
        RENAME 45-siglane.rules)
install(CODE "
  set(deploy [[${deploy}]])
  set(build [[${PROJECT_BINARY_DIR}]])
  set(bin_dir [[${CMAKE_INSTALL_BINDIR}]])
  set(doc_dir [[${CMAKE_INSTALL_DOCDIR}]])
  set(config_dir [[${CMAKE_INSTALL_SYSCONFDIR}/siglane]])
  include([[${CMAKE_CURRENT_LIST_DIR}/install_service.cmake]])")

set(CPACK_GENERATOR DEB)
cmake_path(GET OPENSSL_CRYPTO_LIBRARY PARENT_PATH CPACK_SIGLANE_OPENSSL_LIBDIR)
set(CPACK_SIGLANE_LIBDIR "/usr/${CMAKE_INSTALL_LIBDIR}")
set(CPACK_PRE_BUILD_SCRIPTS "${CMAKE_CURRENT_LIST_DIR}/package_provider.cmake")
set(CPACK_PACKAGE_CONTACT "The Siglane project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "gRPC service that signs and verifies ECDSA in batches")
set(CPACK_PACKAGE_DESCRIPTION
"Siglane signs and verifies messages, digests and whole BGPsec paths for
routing daemons, and keeps their private keys in a process of its own.

This package has the server, its commands, the client library with its
headers, the OpenSSL provider, the PKCS#11 module, the SRx plugin and the
Protobuf definitions.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# For useradd, and for the unit's /bin/kill.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "passwd, procps")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm triggers)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND "${deploy}/debian/")
# CPack can write this too, but then warns that the plugins have no version.
get_target_property(soversion siglane_shared SOVERSION)
file(CONFIGURE OUTPUT shlibs CONTENT "libsiglane ${soversion} siglane (>= ${PROJECT_VERSION})\n")
list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${PROJECT_BINARY_DIR}/shlibs")
include(CPack)
