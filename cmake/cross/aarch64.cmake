# Builds for Linux on 64-bit Arm, and runs under qemu.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(TARGET_NAME aarch64)
set(TARGET_TRIPLE aarch64-conda-linux-gnu)
set(TARGET_ZLIB lib/libz.so)
include(${CMAKE_CURRENT_LIST_DIR}/toolchain.cmake)

# A core with nothing past Armv8.0, so that a newer instruction fails here and not on a user's machine.
set(CMAKE_CROSSCOMPILING_EMULATOR ${dependencies}/aarch64/bin/qemu-execve-aarch64 -cpu cortex-a72
    -L ${dependencies}/aarch64/${TARGET_TRIPLE}/sysroot -E LD_LIBRARY_PATH=${ANYLANE_PREBUILT}/lib)
