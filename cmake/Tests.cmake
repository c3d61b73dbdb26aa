# tests/FOLDER/test_NAME.c is the cmocka program test_FOLDER_NAME. It links with the other C files of its folder and
# with the layers' archives, so it can reach their internal functions.
enable_testing()
anylane_find(cmocka cmocka.h cmocka)
include(cmake/cross/EmulatedTests.cmake)

add_library(test_support INTERFACE)
target_include_directories(test_support INTERFACE src tests)
target_link_libraries(test_support INTERFACE deps::cmocka m "$<LINK_GROUP:RESCAN,${ANYLANE_LAYERS}>")

file(GLOB_RECURSE programs CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} tests/test_*.c)
foreach(program IN LISTS programs)
    cmake_path(GET program PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder}_helpers helpers)
    if(NOT TARGET ${helpers})
        file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
        list(FILTER sources EXCLUDE REGEX "/test_[^/]*$")
        if(sources)
            add_library(${helpers} STATIC ${sources})
            target_link_libraries(${helpers} PUBLIC test_support)
        else()
            add_library(${helpers} ALIAS test_support)
        endif()
    endif()

    string(REGEX REPLACE "^tests/(.*)test_([^/]*)\\.c$" "test_\\1\\2" name ${program})
    string(MAKE_C_IDENTIFIER ${name} name)
    add_executable(${name} ${program})
    target_link_libraries(${name} PRIVATE ${helpers})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    if(CMAKE_CROSSCOMPILING)
        anylane_add_emulated_test(${name})
    else()
        add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/tools/test-env $<TARGET_FILE:${name}>
                 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
        set_tests_properties(${name} PROPERTIES TIMEOUT 600)
    endif()
endforeach()

add_subdirectory(tests/fuzz)

# For tools/radeon_report.py.
add_executable(radeon_report EXCLUDE_FROM_ALL tests/vulkan/radeon/report.c)
target_link_libraries(radeon_report PRIVATE tests_vulkan_helpers)
set_target_properties(radeon_report PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# A folder says here what its tests need beyond that.
file(GLOB additions CONFIGURE_DEPENDS tests/*/additions.cmake)
foreach(addition IN LISTS additions)
    include(${addition})
endforeach()
