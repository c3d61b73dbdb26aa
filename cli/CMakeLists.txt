# The anylane command, which uses the library only through its public headers.
anylane_find(exif libexif/exif-data.h exif)
anylane_find(jansson jansson.h jansson)
anylane_find(png png.h png16)
anylane_find(turbojpeg turbojpeg.h turbojpeg)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(command ${sources})
target_include_directories(command PRIVATE .)
target_link_libraries(command PRIVATE anylane deps::exif deps::jansson deps::png deps::turbojpeg Threads::Threads m)
set_target_properties(command PROPERTIES OUTPUT_NAME anylane BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/../lib)
anylane_bundle_dependencies(command)
