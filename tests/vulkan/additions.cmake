# These tests also use the public API's fixture, and one of them OpenCL, which only the native build has.
target_link_libraries(tests_vulkan_helpers PUBLIC tests_api_helpers)

if(NOT CMAKE_CROSSCOMPILING)
    list(APPEND CMAKE_PREFIX_PATH ${PROJECT_SOURCE_DIR}/.deps/opencl)
    anylane_find(test_opencl CL/cl.h OpenCL)
    add_executable(test_vulkan_opencl tests/vulkan/opencl/buffers.c)
    target_link_libraries(test_vulkan_opencl PRIVATE tests_vulkan_helpers deps::test_opencl)
    set_target_properties(test_vulkan_opencl PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME test_vulkan_opencl COMMAND ${PROJECT_SOURCE_DIR}/tools/test-env $<TARGET_FILE:test_vulkan_opencl>)
endif()
