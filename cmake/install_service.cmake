# Installs the unit and the configuration. It runs during the installation, since
# only then is the prefix known: `--prefix` and CPack both replace it.

cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX NORMALIZE OUTPUT_VARIABLE prefix)
if(prefix MATCHES "^/usr/?$")
  cmake_path(ABSOLUTE_PATH config_dir BASE_DIRECTORY /)
endif()
foreach(folder IN ITEMS bin_dir config_dir doc_dir)
  cmake_path(ABSOLUTE_PATH ${folder} BASE_DIRECTORY "${prefix}")
endforeach()

# A name of its own, so that `sudo` leaves no file in the way of the next run.
string(RANDOM name)
set(unit "${build}/siglane.service.${name}")
configure_file("${deploy}/systemd/siglane.service.in" "${unit}" @ONLY)
file(INSTALL "${unit}" DESTINATION "${prefix}/lib/systemd/system" RENAME siglane.service)
file(REMOVE "${unit}")

set(config "$ENV{DESTDIR}${config_dir}/siglane.toml")
if(EXISTS "${config}" OR IS_SYMLINK "${config}")
  message(STATUS "Keeping: ${config}")
else()
  file(INSTALL "${deploy}/siglane.toml" DESTINATION "${config_dir}")
  # Uninstalling by the manifest must not delete what the operator has edited.
  list(POP_BACK CMAKE_INSTALL_MANIFEST_FILES)
endif()
