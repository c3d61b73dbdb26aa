# Builds for 64-bit Windows with mingw-w64 and the Universal C Runtime, and runs under Wine.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(TARGET_NAME windows)
set(TARGET_TRIPLE x86_64-w64-mingw32)
set(TARGET_ZLIB Library/lib/z.lib)
include(${CMAKE_CURRENT_LIST_DIR}/toolchain.cmake)

set(CMAKE_RC_COMPILER ${dependencies}/windows/bin/${TARGET_TRIPLE}-windres)
set(CMAKE_CROSSCOMPILING_EMULATOR ${CMAKE_CURRENT_LIST_DIR}/../../tools/wine)
list(APPEND CMAKE_PROGRAM_PATH ${dependencies}/windows/bin)
set(freetype_LIBRARY ${ANYLANE_PREBUILT}/Library/bin/freetype.dll CACHE FILEPATH "") # It comes without an import library.
set(ANYLANE_WINDOWS_PYTHON ${dependencies}/windows-python)
