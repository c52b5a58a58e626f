# Installs the manual from `source` into `doc_dir`, with the examples and the
# other files that it links. The pages lie at the top there and not in docs/, so
# their links are rewritten, in a copy under `build`.

cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX NORMALIZE OUTPUT_VARIABLE prefix)
cmake_path(ABSOLUTE_PATH doc_dir BASE_DIRECTORY "${prefix}")
# By name, since an example's folder also holds what running it leaves there.
set(patterns
    README.md docs/*.md docs/performance/* proto/siglane/v1/*.proto
    deploy/siglane.toml deploy/helm/siglane/values.yaml deploy/prometheus/alerts.yaml
    examples/README.md
    examples/c/*.c examples/cpp/*.cc
    examples/cpp/CMakeLists.txt examples/go/*.go examples/go/go.* examples/python/*.py
    examples/python/requirements.txt examples/*/generate)
list(TRANSFORM patterns PREPEND "${source}/")
file(GLOB names RELATIVE "${source}" ${patterns})

# Removed afterwards, so that root's copies are not in a later installation's way.
set(copies "${build}/installed-docs")
foreach(name IN LISTS names)
  set(file "${source}/${name}")
  if(name MATCHES "\\.md$")
    file(READ "${file}" text)
    if(name MATCHES "^docs/")
      string(REPLACE "](../" "](" text "${text}")
    else()
      string(REGEX REPLACE "\\]\\(([./]*)docs/" "](\\1" text "${text}")
      string(REPLACE "](LICENSE)" "](copyright)" text "${text}")
    endif()
    set(file "${copies}/${name}")
    file(WRITE "${file}" "${text}")
  endif()
  set(type FILE)
  if(name MATCHES "/generate$")
    set(type PROGRAM)
  endif()
  string(REGEX REPLACE "^docs/" "" installed "${name}")
  cmake_path(GET installed PARENT_PATH folder)
  cmake_path(APPEND doc_dir ${folder} OUTPUT_VARIABLE destination)
  file(INSTALL "${file}" DESTINATION "${destination}" TYPE ${type})
endforeach()
file(INSTALL "${source}/LICENSE" DESTINATION "${doc_dir}" TYPE FILE RENAME copyright)
file(REMOVE_RECURSE "${copies}")
