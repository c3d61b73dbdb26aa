# The anylane command, which uses the library through its public headers, and src/base for the operating system.
anylane_find(exif libexif/exif-data.h exif)
anylane_find(exr OpenEXR/openexr.h OpenEXRCore)
anylane_find(freetype freetype2/ft2build.h freetype)
anylane_find(jansson jansson.h jansson)
anylane_find(png png.h png16)
anylane_find(turbojpeg turbojpeg.h turbojpeg)
find_file(ANYLANE_FONT DejaVuSans.ttf PATH_SUFFIXES fonts share/fonts/truetype/dejavu REQUIRED NO_CMAKE_FIND_ROOT_PATH)

file(GLOB sources CONFIGURE_DEPENDS *.c commands/*.c picture/*.c)
add_executable(command ${sources})
target_include_directories(command PRIVATE .)
target_include_directories(command SYSTEM PRIVATE ${exr_INCLUDE_DIR}/OpenEXR ${exr_INCLUDE_DIR}/Imath
                           ${freetype_INCLUDE_DIR}/freetype2)
target_compile_definitions(command PRIVATE FONT_PATH="${ANYLANE_FONT}")
target_link_libraries(command PRIVATE anylane anylane_base deps::exif deps::exr deps::freetype deps::jansson deps::png deps::turbojpeg
                      Threads::Threads m ${CMAKE_DL_LIBS})
set_target_properties(command PROPERTIES OUTPUT_NAME anylane)
anylane_ship(command)
anylane_bundle_dependencies(command)

add_subdirectory(libav)
