# Builds the library layer by layer, then its users: the command, the Python package, the examples and the tests.
cmake_minimum_required(VERSION 3.26)
project(anylane VERSION 0.1.0 LANGUAGES C)

option(ANYLANE_PYTHON "Build the Python package" OFF)
option(ANYLANE_TESTS "Build the C tests" OFF)
option(ANYLANE_WERROR "Treat warnings as errors" OFF)
set(ANYLANE_SANITIZE "" CACHE STRING "What to pass to -fsanitize: address,undefined or thread")

include(cmake/Dependencies.cmake)
include(cmake/Compiler.cmake)
include(cmake/Library.cmake)

add_subdirectory(cli)
add_subdirectory(examples)
file(GLOB integrations CONFIGURE_DEPENDS integrations/*/CMakeLists.txt)
foreach(integration IN LISTS integrations)
    cmake_path(GET integration PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()
if(ANYLANE_PYTHON)
    add_subdirectory(python)
endif()
if(ANYLANE_TESTS)
    include(cmake/Tests.cmake)
endif()

# The library's folder also holds the shared libraries that it and the command need.
install(DIRECTORY include ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} DESTINATION .
        USE_SOURCE_PERMISSIONS)
