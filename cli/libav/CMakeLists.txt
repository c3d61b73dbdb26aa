# The video module, built once for each FFmpeg in ANYLANE_FFMPEG. None of FFmpeg is bundled: where the command runs,
# it takes the module that fits the FFmpeg there, and without one it does all but video.
file(GLOB installed ${ANYLANE_DEPENDENCIES}/libav/*)
set(ANYLANE_FFMPEG "" CACHE STRING "FFmpeg's prefixes, such as /usr, or OFF; by default those in .deps/libav")
if(NOT ANYLANE_FFMPEG STREQUAL "")
    list(TRANSFORM ANYLANE_FFMPEG REPLACE "^OFF$" "" OUTPUT_VARIABLE installed)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
set(modules "")
set(versions "")
foreach(prefix IN LISTS installed)
    set(within PATHS ${prefix} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE REQUIRED)
    unset(headers)
    find_path(headers libavformat/version_major.h PATH_SUFFIXES include include/${CMAKE_LIBRARY_ARCHITECTURE}
              include/ffmpeg ${within})
    file(STRINGS ${headers}/libavformat/version_major.h line REGEX "define LIBAVFORMAT_VERSION_MAJOR")
    string(REGEX MATCH "[0-9]+" major "${line}")
    math(EXPR version "${major} - 54")

    set(module anylane-video-${version})
    add_library(${module} MODULE ${sources})
    target_include_directories(${module} SYSTEM PRIVATE ${headers})
    target_compile_definitions(${module} PRIVATE _FILE_OFFSET_BITS=64)
    foreach(name avcodec avdevice avfilter avformat avutil)
        unset(library)
        find_library(library ${name} PATH_SUFFIXES lib lib64 ${within})
        target_link_libraries(${module} PRIVATE ${library})
    endforeach()
    target_link_libraries(${module} PRIVATE m)
    if(SKBUILD) # Besides the system's folders: the lib/ of a conda environment around a wheel.
        set_target_properties(${module} PROPERTIES INSTALL_RPATH ${ANYLANE_ORIGIN}/../../../..)
    endif()
    anylane_ship(${module} PRIVATE)
    add_dependencies(command ${module})
    string(PREPEND modules "\"$<TARGET_FILE_NAME:${module}>\",")
    list(APPEND versions ${version})
endforeach()

list(JOIN versions ", " versions)
set_property(SOURCE ../video.c TARGET_DIRECTORY command
             PROPERTY COMPILE_DEFINITIONS VIDEO_MODULES=${modules} VIDEO_VERSIONS="${versions}")
