# What mingw-w64 needs to give programs and libraries that stand alone.
enable_language(RC)
set(CMAKE_SHARED_LIBRARY_PREFIX "")
set(CMAKE_SHARED_MODULE_PREFIX "")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_definitions(_WIN32_WINNT=0x0A00 _FILE_OFFSET_BITS=64)
# The Universal C Runtime takes C99's formats, but to gcc "printf" means those of an older one.
add_compile_options("$<$<COMPILE_LANG_AND_ID:C,GNU>:-Dformat(kind,...)=format(gnu_printf,__VA_ARGS__)>")
# gcc spills AVX registers with aligned moves, though it cannot align a Win64 stack beyond 16 bytes.
add_compile_options($<$<COMPILE_LANG_AND_ID:C,GNU>:-Wa,-muse-unaligned-vector-move>)
# The compiler's run-time and winpthreads go inside, and a program has the stack that it has on Linux.
add_link_options(-static LINKER:--stack,8388608)

file(CONFIGURE OUTPUT manifest.rc CONTENT "1 24 \"${CMAKE_CURRENT_LIST_DIR}/windows.manifest\"\n")
add_library(anylane_manifest INTERFACE)
target_sources(anylane_manifest INTERFACE
    $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:${PROJECT_BINARY_DIR}/manifest.rc>)
link_libraries($<BUILD_LOCAL_INTERFACE:anylane_manifest>)
