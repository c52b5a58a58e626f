# Registers the PKCS#11 module with p11-kit, so that a pkcs11: URI finds it. The
# file names the module's full path, which is known only during the installation.

cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX NORMALIZE OUTPUT_VARIABLE prefix)
foreach(folder IN ITEMS lib_dir data_dir)
  cmake_path(ABSOLUTE_PATH ${folder} BASE_DIRECTORY "${prefix}")
endforeach()

# A name of its own, so that `sudo` leaves no file in the way of the next run.
string(RANDOM name)
set(registration "${build}/siglane.module.${name}")
file(WRITE "${registration}" "module: ${lib_dir}/libsiglane-pkcs11.so\n")
file(INSTALL "${registration}" DESTINATION "${data_dir}/p11-kit/modules" RENAME siglane.module
     PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
file(REMOVE "${registration}")
