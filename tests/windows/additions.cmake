# Gives every test for Windows posix.h, and empty stand-ins for the headers that it replaces.
# Elsewhere the library is empty, and there only so that the linter knows how its file is compiled.
add_library(test_posix STATIC EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/posix.c)
if(WIN32)
    foreach(header glob.h sys/mman.h sys/wait.h)
        file(CONFIGURE OUTPUT posix/${header} CONTENT "")
    endforeach()
    target_include_directories(test_posix PUBLIC ${PROJECT_BINARY_DIR}/posix)
    target_compile_options(test_posix PUBLIC -Wno-format "SHELL:-include ${CMAKE_CURRENT_LIST_DIR}/posix.h")
    target_link_libraries(test_posix PRIVATE anylane_base)
    target_compile_definitions(test_support INTERFACE CMOCKA_STATIC)
    target_link_libraries(test_support INTERFACE test_posix)
endif()
