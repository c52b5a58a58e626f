# Run by CPack on the staged files. OpenSSL looks for providers beside its own
# library, which is not where a build for /usr/local puts them.

set(ours "${CPACK_SIGLANE_LIBDIR}/ossl-modules")
set(theirs "${CPACK_SIGLANE_OPENSSL_LIBDIR}/ossl-modules")
if(NOT ours STREQUAL theirs AND EXISTS "${CPACK_TEMPORARY_DIRECTORY}${ours}/siglane.so")
  cmake_path(RELATIVE_PATH ours BASE_DIRECTORY "${theirs}")
  file(MAKE_DIRECTORY "${CPACK_TEMPORARY_DIRECTORY}${theirs}")
  file(CREATE_LINK "${ours}/siglane.so" "${CPACK_TEMPORARY_DIRECTORY}${theirs}/siglane.so" SYMBOLIC)
endif()
