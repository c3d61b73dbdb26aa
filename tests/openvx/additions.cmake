# Without an OpenVX, CTest lists the test as skipped.
set_tests_properties(test_openvx_nodes PROPERTIES SKIP_RETURN_CODE 77)
if(TARGET vx_anylane)
    add_dependencies(test_openvx_nodes vx_anylane)
    target_compile_definitions(test_openvx_nodes PRIVATE WITH_OPENVX)
    target_link_libraries(test_openvx_nodes PRIVATE openvx_headers ${openvx_LIBRARY})
    # OpenVX opens the module by name, and only the older kind of search path applies to what a library opens.
    target_link_options(test_openvx_nodes PRIVATE
        $<$<PLATFORM_ID:Linux>:LINKER:--disable-new-dtags,-rpath,${CMAKE_LIBRARY_OUTPUT_DIRECTORY}>)
endif()
