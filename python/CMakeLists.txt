# The Python package: one extension for Python 3.11 and later, laid out under python/ in the build folder.
set(package ${CMAKE_CURRENT_BINARY_DIR}/anylane)

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
if(ANYLANE_WINDOWS_PYTHON) # FindPython would mix in the flags of this machine's own.
    add_library(_native MODULE ${sources})
    target_compile_definitions(_native PRIVATE Py_LIMITED_API=0x030b0000)
    target_include_directories(_native SYSTEM PRIVATE ${ANYLANE_WINDOWS_PYTHON}/include)
    target_link_libraries(_native PRIVATE ${ANYLANE_WINDOWS_PYTHON}/libs/python3.lib)
    set_target_properties(_native PROPERTIES SUFFIX .pyd)
else()
    find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)
    Python_add_library(_native MODULE USE_SABI 3.11 WITH_SOABI ${sources})
endif()
target_link_libraries(_native PRIVATE anylane Threads::Threads)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH ${ANYLANE_ORIGIN}/$<$<NOT:$<BOOL:${SKBUILD}>>:../../>${CMAKE_INSTALL_LIBDIR})

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/anylane
     anylane/*.py anylane/*.pyi anylane/py.typed)
foreach(module IN LISTS modules)
    configure_file(anylane/${module} ${package}/${module} COPYONLY)
endforeach()

if(SKBUILD)
    install(TARGETS _native DESTINATION . COMPONENT runtime)
endif()
