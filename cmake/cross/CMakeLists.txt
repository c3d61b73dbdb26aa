# The libraries that a cross build cannot get prebuilt, from Debian's source packages, installed into ANYLANE_BUILT.
cmake_minimum_required(VERSION 3.26)
project(anylane_cross_libraries LANGUAGES C CXX)
set(CMAKE_INSTALL_PREFIX ${ANYLANE_BUILT})
set(CMAKE_INSTALL_LIBDIR lib)
set(CMAKE_INSTALL_MESSAGE NEVER)
set(CMAKE_BUILD_TYPE Release)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG -w")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_POLICY_VERSION_MINIMUM 3.10)
set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
set(CMAKE_SUPPRESS_REGENERATION ON) # Imath rewrites one of its own inputs each time.
set(sources ${dependencies}/sources)

foreach(unwanted BUILD_SHARED_LIBS BUILD_TESTING WITH_EXAMPLES JANSSON_BUILD_DOCS JANSSON_EXAMPLES OPENEXR_BUILD_TOOLS
        OPENEXR_INSTALL_EXAMPLES OPENEXR_LIB_SUFFIX)
    set(${unwanted} "" CACHE STRING "")
endforeach()
set(JANSSON_WITHOUT_TESTS ON)
add_subdirectory(${sources}/cmocka cmocka)
add_subdirectory(${sources}/jansson jansson)

# Of OpenEXR, only the core, which is C.
add_subdirectory(${sources}/imath imath EXCLUDE_FROM_ALL)
add_subdirectory(${sources}/openexr openexr EXCLUDE_FROM_ALL)
set_target_properties(OpenEXRCore PROPERTIES EXCLUDE_FROM_ALL OFF PUBLIC_HEADER "")
file(GLOB headers ${sources}/openexr/src/lib/OpenEXRCore/openexr*.h ${PROJECT_BINARY_DIR}/openexr/cmake/*Config.h)
install(FILES ${headers} DESTINATION include/OpenEXR)

add_library(protobuf-c STATIC ${sources}/protobuf-c/protobuf-c/protobuf-c.c)
install(DIRECTORY ${sources}/protobuf-c/protobuf-c TYPE INCLUDE FILES_MATCHING PATTERN *.h PATTERN *.proto)

# Shared, so that users can replace it, as the LGPL asks.
file(GLOB_RECURSE files ${sources}/libexif/libexif/*.c)
add_library(exif SHARED ${files})
file(CONFIGURE OUTPUT exif/config.h CONTENT "#define GETTEXT_PACKAGE \"libexif\"\n")
file(CONFIGURE OUTPUT exif/libexif/_stdint.h CONTENT "#include <stdint.h>\n")
target_include_directories(exif PRIVATE ${sources}/libexif ${PROJECT_BINARY_DIR}/exif)
target_link_libraries(exif PRIVATE m)
install(DIRECTORY ${sources}/libexif/libexif ${PROJECT_BINARY_DIR}/exif/libexif TYPE INCLUDE FILES_MATCHING PATTERN *.h)

install(TARGETS OpenEXRCore protobuf-c exif)

# Headers that are the same on every platform.
set(host ${dependencies}/build/include)
install(DIRECTORY ${host}/freetype2 ${host}/vulkan ${host}/vk_video TYPE INCLUDE)
install(FILES ${host}/xxhash.h TYPE INCLUDE)
