# Flags for every target. None names an instruction set: one binary runs on
# every CPU, and the back ends widen the target inside their own source files.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

include(GNUInstallDirs)
include(CheckPIESupported)
check_pie_supported()

find_program(SIGLANE_CCACHE ccache)
if(SIGLANE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${SIGLANE_CCACHE}")
endif()

include_directories("${PROJECT_SOURCE_DIR}")
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    -fstack-protector-strong)
# Lazy binding would save the vector registers, secrets and all, on the stack.
add_link_options(LINKER:-z,now LINKER:-z,relro)
if(SIGLANE_WERROR)
  add_compile_options(-Werror)
endif()

# scripts/build compiles each target's files together, since most of a file's
# time goes on the libraries' headers. Targets that cannot be merged opt out.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 24)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC takes a merged file for a header, and objects to its private types.
  set(merged "$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:$<TARGET_PROPERTY:UNITY_BUILD>>>")
  add_compile_options("$<${merged}:-Wno-subobject-linkage>")
endif()
