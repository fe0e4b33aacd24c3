# A toolchain file for AArch64 Linux with Debian's cross compiler. Give the folder that holds the
# target's libraries as CMAKE_FIND_ROOT_PATH. tests/neon/run shows how to fill one.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

# GCC otherwise notes each use of a calling convention that changed in its version 10.
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)
