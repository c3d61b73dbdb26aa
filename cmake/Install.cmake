# What is installed beside the shipped targets. A wheel takes the component "runtime" and leaves "development".
install(DIRECTORY ${ANYLANE_BUNDLED}/ DESTINATION ${ANYLANE_PRIVATE_FOLDER} COMPONENT runtime)

# Of every package whose code or data ends up in what we ship, on one platform or another.
set(borrowed font-ttf-dejavu-sans-mono freetype imath jansson libdeflate libexif libjpeg-turbo libpng libvulkan-headers
    libzlib mingw-w64-ucrt-x86_64-crt-git mingw-w64-ucrt-x86_64-winpthreads-git openexr protobuf-c
    vc14_runtime xxhash)
set(licenses ${CMAKE_INSTALL_DOCDIR}/licenses)
if(SKBUILD)
    set(licenses ${SKBUILD_METADATA_DIR}/licenses/borrowed)
else()
    install(FILES LICENSE TYPE DOC COMPONENT runtime)
endif()
foreach(package IN LISTS borrowed)
    foreach(prefix IN ITEMS ${ANYLANE_DEPENDENCIES}/build ${ANYLANE_LICENSE_PREFIXES})
        if(EXISTS ${prefix}/licenses/${package})
            install(DIRECTORY ${prefix}/licenses/${package} DESTINATION ${licenses} COMPONENT runtime
                    REGEX "\\.(RTF|DOCX)$" EXCLUDE)
            break()
        endif()
    endforeach()
endforeach()

if(SKBUILD)
    return()
endif()
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
install(DIRECTORY include/anylane TYPE INCLUDE)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(anylaneConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/anylaneConfigVersion.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/anylane)
install(EXPORT anylane FILE anylaneConfig.cmake NAMESPACE anylane:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/anylane)

file(RELATIVE_PATH up_to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
list(TRANSFORM ANYLANE_STATIC_NEEDS PREPEND " -l" OUTPUT_VARIABLE static_flags)
string(JOIN "" static_flags ${static_flags})
configure_file(cmake/anylane.pc.in anylane.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/anylane.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(NOT CMAKE_CROSSCOMPILING)
    add_custom_command(OUTPUT anylane.1 DEPENDS command cmake/ManPage.cmake VERBATIM
        COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:command> -DPAGE=anylane.1
                -P ${PROJECT_SOURCE_DIR}/cmake/ManPage.cmake)
    add_custom_target(man_page ALL DEPENDS anylane.1)
    install(FILES ${PROJECT_BINARY_DIR}/anylane.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT runtime)
    install(FILES docs/command.md TYPE DOC COMPONENT runtime)
endif()
