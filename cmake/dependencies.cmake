# Every library that the project uses. scripts/install-deps names the packages.

find_package(Threads REQUIRED)
find_package(OpenSSL 3.0 REQUIRED)
find_package(Boost 1.74 REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

if(NOT SIGLANE_CORE_ONLY)
  # Debian 12's Protobuf has no CMake config.
  find_package(Protobuf CONFIG QUIET)
  if(NOT Protobuf_FOUND)
    find_package(Protobuf MODULE REQUIRED)
  endif()
  find_package(gRPC CONFIG REQUIRED)
  find_package(prometheus-cpp CONFIG REQUIRED)
  find_package(CLI11 CONFIG REQUIRED)
  find_package(ZLIB REQUIRED)
  find_package(BZip2 REQUIRED)
  find_package(LibLZMA REQUIRED)
  find_path(SIGLANE_protozero_INCLUDE protozero/pbf_writer.hpp REQUIRED)
  include_directories(SYSTEM "${SIGLANE_protozero_INCLUDE}")
  # Only for its header, which declares PKCS#11.
  find_path(SIGLANE_p11_kit_INCLUDE p11-kit/pkcs11.h PATH_SUFFIXES p11-kit-1 REQUIRED)
  find_library(SIGLANE_systemd_LIBRARY systemd REQUIRED)
endif()
