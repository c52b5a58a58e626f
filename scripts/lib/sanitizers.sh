# shellcheck shell=bash
# Sourced by scripts/sanitize and scripts/fuzz, which share build/address.

export UBSAN_OPTIONS=${UBSAN_OPTIONS:-print_stacktrace=1}

# configure address|thread: prepares build/address or build/thread.
configure() {
  local sanitizers=address,undefined
  local options=(-DSIGLANE_CHECKED=ON -DSIGLANE_FUZZ=ON -DSIGLANE_TEST_EMULATED_LANES=ON)
  if [[ $1 == thread ]]; then
    sanitizers=thread options=()
  fi
  scripts/install-deps clang-19 libclang-rt-19-dev llvm-19
  [[ -f build/$1/build.ninja ]] && return
  local flags="-fsanitize=$sanitizers -fno-sanitize-recover=all"
  flags+=" -fno-omit-frame-pointer -gline-tables-only"
  CC=clang-19 CXX=clang++-19 CFLAGS=$flags CXXFLAGS=$flags \
    cmake -S . -B "build/$1" -G Ninja -DSIGLANE_FAST_BUILD=ON \
    -DCMAKE_UNITY_BUILD=ON "${options[@]}"
}
