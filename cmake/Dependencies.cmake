# Finds what the library is built with, looking first in the folders that tools/install_dependencies.py fills.
set(ANYLANE_DEPENDENCIES ${PROJECT_SOURCE_DIR}/.deps)
list(APPEND CMAKE_PREFIX_PATH ${ANYLANE_DEPENDENCIES}/build ${ANYLANE_DEPENDENCIES}/test)

if(SKBUILD)
    execute_process(COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tools/install_dependencies.py build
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

# After linking TARGET, copies the shared libraries that it takes from .deps into lib/, so the build can be moved.
function(anylane_bundle_dependencies target)
    add_custom_command(TARGET ${target} POST_BUILD VERBATIM
        COMMAND ${CMAKE_COMMAND} -DBINARY=$<TARGET_FILE:${target}> -DFROM=${ANYLANE_DEPENDENCIES}/build/lib
                -DTO=${CMAKE_LIBRARY_OUTPUT_DIRECTORY} -P ${PROJECT_SOURCE_DIR}/cmake/Bundle.cmake)
endfunction()

find_package(Threads REQUIRED)
find_program(ANYLANE_GLSLANG NAMES glslang glslangValidator REQUIRED)
find_program(ANYLANE_PROTOC protoc REQUIRED)
find_program(ANYLANE_PROTOC_GEN_C protoc-gen-c REQUIRED)
anylane_find(protobuf protobuf-c/protobuf-c.h protobuf-c)
anylane_find(vulkan vulkan/vulkan_core.h)
anylane_find(xxhash xxhash.h)
