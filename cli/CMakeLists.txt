# The anylane command, which uses the library only through its public headers.
anylane_find(exif libexif/exif-data.h exif)
anylane_find(exr OpenEXR/openexr.h OpenEXRCore)
anylane_find(freetype freetype2/ft2build.h freetype)
anylane_find(jansson jansson.h jansson)
anylane_find(png png.h png16)
anylane_find(turbojpeg turbojpeg.h turbojpeg)
find_file(ANYLANE_FONT DejaVuSans.ttf PATH_SUFFIXES fonts share/fonts/truetype/dejavu REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c commands/*.c picture/*.c)
add_executable(command ${sources})
target_include_directories(command PRIVATE .)
target_include_directories(command SYSTEM PRIVATE ${exr_INCLUDE_DIR}/OpenEXR ${exr_INCLUDE_DIR}/Imath
                           ${freetype_INCLUDE_DIR}/freetype2)
target_compile_definitions(command PRIVATE FONT_PATH="${ANYLANE_FONT}")
target_link_libraries(command PRIVATE anylane deps::exif deps::exr deps::freetype deps::jansson deps::png deps::turbojpeg
                      Threads::Threads m ${CMAKE_DL_LIBS})
set_target_properties(command PROPERTIES OUTPUT_NAME anylane BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/../lib)
anylane_bundle_dependencies(command)

target_link_libraries(command PRIVATE anylane_base) # for what the system knows
add_subdirectory(libav)
