# These tests use the shared libraries, as programs do, and not the layers' archives. Only the native build has OpenCL.
target_link_libraries(tests_radeonml_helpers PRIVATE RadeonML)
set_property(TARGET tests_radeonml_helpers PROPERTY INTERFACE_LINK_LIBRARIES RadeonML anylane deps::cmocka m)

if(NOT CMAKE_CROSSCOMPILING)
    list(APPEND CMAKE_PREFIX_PATH ${ANYLANE_DEPENDENCIES}/opencl)
    anylane_find(radeonml_opencl CL/cl.h OpenCL)
    add_executable(test_radeonml_opencl tests/radeonml/opencl/queue.c)
    target_include_directories(test_radeonml_opencl PRIVATE tests)
    target_link_libraries(test_radeonml_opencl PRIVATE tests_radeonml_helpers deps::radeonml_opencl)
    set_target_properties(test_radeonml_opencl PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME test_radeonml_opencl COMMAND ${PROJECT_SOURCE_DIR}/tools/test-env $<TARGET_FILE:test_radeonml_opencl>)
endif()
