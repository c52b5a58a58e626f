# The rest of base/ is headers, which need no target.
add_library(siglane_files STATIC input_file.cc line_splitter.cc unpacked_file.cc)
target_link_libraries(siglane_files
  PUBLIC absl::statusor
  PRIVATE absl::span ZLIB::ZLIB BZip2::BZip2 LibLZMA::LibLZMA)
