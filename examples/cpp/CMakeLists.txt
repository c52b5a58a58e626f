cmake_minimum_required(VERSION 3.16)
project(sign LANGUAGES CXX)

find_package(siglane CONFIG REQUIRED)

add_executable(sign sign.cc)
target_compile_features(sign PRIVATE cxx_std_17)
target_link_libraries(sign PRIVATE siglane::client)
