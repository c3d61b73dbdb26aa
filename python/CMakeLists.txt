# The Python package: one extension for Python 3.11 and later, laid out under python/ in the build folder.
if(NOT CMAKE_CROSSCOMPILING)
    set(interpreter Interpreter)
endif()
find_package(Python 3.11 REQUIRED COMPONENTS ${interpreter} Development.SABIModule)
set(package ${CMAKE_CURRENT_BINARY_DIR}/anylane)

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
Python_add_library(_native MODULE USE_SABI 3.11 WITH_SOABI ${sources})
target_link_libraries(_native PRIVATE anylane)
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
