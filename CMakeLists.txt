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

foreach(user cli examples)
    if(EXISTS ${PROJECT_SOURCE_DIR}/${user}/CMakeLists.txt)
        add_subdirectory(${user})
    endif()
endforeach()
if(ANYLANE_PYTHON AND EXISTS ${PROJECT_SOURCE_DIR}/python/CMakeLists.txt)
    add_subdirectory(python)
endif()
if(ANYLANE_TESTS)
    include(cmake/Tests.cmake)
endif()
