# Finds what the library is built with, looking first in the folders that tools/install_dependencies.py fills.
set(ANYLANE_DEPENDENCIES ${PROJECT_SOURCE_DIR}/.deps)
list(APPEND CMAKE_PREFIX_PATH ${ANYLANE_DEPENDENCIES}/build ${ANYLANE_DEPENDENCIES}/test)

# Where the shared libraries that are bundled come from. A toolchain file names its own.
if(NOT ANYLANE_PREFIXES)
    set(ANYLANE_PREFIXES ${ANYLANE_DEPENDENCIES}/build)
endif()

if(SKBUILD AND NOT CMAKE_CROSSCOMPILING)
    execute_process(COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tools/install_dependencies.py build onnxruntime
                    COMMAND_ERROR_IS_FATAL ANY)
endif()

# Defines the target deps::NAME from one of a dependency's headers and, unless it is header-only, its library's names.
function(anylane_find name header)
    find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
    add_library(deps::${name} INTERFACE IMPORTED GLOBAL)
    target_include_directories(deps::${name} INTERFACE ${${name}_INCLUDE_DIR})
    if(ARGN)
        find_library(${name}_LIBRARY NAMES ${ARGN} REQUIRED)
        target_link_libraries(deps::${name} INTERFACE ${${name}_LIBRARY})
    endif()
endfunction()

find_package(Threads REQUIRED)
find_program(ANYLANE_GLSLANG NAMES glslang glslangValidator REQUIRED)
find_program(ANYLANE_PROTOC protoc REQUIRED)
find_program(ANYLANE_PROTOC_GEN_C protoc-gen-c REQUIRED)
file(GLOB archives ${ANYLANE_DEPENDENCIES}/static/usr/lib/*)
list(APPEND CMAKE_LIBRARY_PATH ${archives})
anylane_find(protobuf_c protobuf-c/protobuf-c.h libprotobuf-c.a protobuf-c)
anylane_find(vulkan vulkan/vulkan_core.h)
anylane_find(xxhash xxhash.h)
