find_package(benchmark CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(siglane_bench ${sources})
target_link_libraries(siglane_bench PRIVATE siglane_measure benchmark::benchmark ${CMAKE_DL_LIBS})

set(SIGLANE_AWS_LC_LIBRARY "" CACHE FILEPATH "AWS-LC's libcrypto.so, to benchmark beside it")
set_source_files_properties(aws_lc.cc PROPERTIES
  COMPILE_DEFINITIONS "SIGLANE_AWS_LC_LIBRARY=\"${SIGLANE_AWS_LC_LIBRARY}\"")

set(SIGLANE_CRYPTO_MB_ROOT "" CACHE PATH
    "The prefix of Intel's crypto_mb, to benchmark beside it")
if(SIGLANE_CRYPTO_MB_ROOT)
  find_path(crypto_mb_include crypto_mb/ec_nistp256.h
    PATHS "${SIGLANE_CRYPTO_MB_ROOT}" PATH_SUFFIXES include include/aggregator
    NO_DEFAULT_PATH NO_CACHE REQUIRED)
  find_library(crypto_mb_library crypto_mb
    PATHS "${SIGLANE_CRYPTO_MB_ROOT}" PATH_SUFFIXES lib lib/intel64
    NO_DEFAULT_PATH NO_CACHE REQUIRED)
  set_source_files_properties(crypto_mb.cc PROPERTIES
    COMPILE_DEFINITIONS SIGLANE_CRYPTO_MB
    COMPILE_OPTIONS "-isystem;${crypto_mb_include}")
  target_link_libraries(siglane_bench PRIVATE "${crypto_mb_library}" OpenSSL::Crypto)
endif()
