# How a program or shared library finds what it needs, in the build folder and once installed. Nothing but our own names
# is installed into a folder that others search: borrowed libraries and private modules go below, into lib/anylane.
set(ANYLANE_BUNDLED ${PROJECT_BINARY_DIR}/bundled)
file(MAKE_DIRECTORY ${ANYLANE_BUNDLED} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

if(WIN32)
    # Windows looks for libraries beside what needs them, which in a wheel is the extension.
    if(SKBUILD)
        set(CMAKE_INSTALL_BINDIR .)
    endif()
    set(ANYLANE_MODULE_FOLDER ${CMAKE_INSTALL_BINDIR})
    set(ANYLANE_PRIVATE_FOLDER ${CMAKE_INSTALL_BINDIR})
    find_program(ANYLANE_DLLTOOL llvm-dlltool)
else()
    set(ANYLANE_MODULE_FOLDER ${CMAKE_INSTALL_LIBDIR})
    set(ANYLANE_PRIVATE_FOLDER ${CMAKE_INSTALL_LIBDIR}$<$<NOT:$<BOOL:${SKBUILD}>>:/anylane>)
endif()
set(ANYLANE_ORIGIN $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)

# GNU ld's import libraries are in a format of its own; this one's is Microsoft's, which both linkers read.
function(anylane_write_import_library target)
    set(definitions ${CMAKE_CURRENT_BINARY_DIR}/${target}.def)
    target_link_options(${target} PRIVATE LINKER:--output-def,${definitions})
    set_target_properties(${target} PROPERTIES IMPORT_PREFIX "" IMPORT_SUFFIX .lib)
    add_custom_command(TARGET ${target} POST_BUILD VERBATIM
        COMMAND ${ANYLANE_DLLTOOL} -m i386:x86-64 -d ${definitions} -D $<TARGET_FILE_NAME:${target}>
                -l $<TARGET_LINKER_FILE:${target}>)
endfunction()

# anylane_ship(TARGET [PRIVATE] [EXPORT set]) makes the target movable and installs it, as a PRIVATE module or in public.
function(anylane_ship target)
    cmake_parse_arguments(PARSE_ARGV 1 given PRIVATE "" "")
    get_target_property(type ${target} TYPE)
    set(folder ${ANYLANE_MODULE_FOLDER})
    if(given_PRIVATE)
        set(folder ${ANYLANE_PRIVATE_FOLDER})
    endif()
    set(paths ${ANYLANE_ORIGIN})
    if(type STREQUAL EXECUTABLE)
        set(paths ${ANYLANE_ORIGIN}/../${ANYLANE_PRIVATE_FOLDER} ${ANYLANE_ORIGIN}/../${CMAKE_INSTALL_LIBDIR})
    elseif(type STREQUAL SHARED_LIBRARY AND ANYLANE_DLLTOOL)
        anylane_write_import_library(${target})
    endif()
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${paths})
    set_property(TARGET ${target} PROPERTY BUILD_WITH_INSTALL_RPATH ON)
    install(TARGETS ${target} ${given_UNPARSED_ARGUMENTS} RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR} COMPONENT runtime
            LIBRARY DESTINATION ${folder} COMPONENT runtime NAMELINK_COMPONENT development
            ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT development)
endfunction()

# After linking TARGET, copies the shared libraries that it takes from .deps to where it finds them.
function(anylane_bundle_dependencies target)
    set(from ${ANYLANE_PREFIXES})
    list(TRANSFORM from APPEND /$<IF:$<PLATFORM_ID:Windows>,bin,lib>)
    add_custom_command(TARGET ${target} POST_BUILD VERBATIM
        COMMAND ${CMAKE_COMMAND} -DOBJDUMP=${CMAKE_OBJDUMP} -DBINARY=$<TARGET_FILE:${target}> "-DFROM=${from}"
                "-DTO=${CMAKE_LIBRARY_OUTPUT_DIRECTORY};${ANYLANE_BUNDLED}" -P ${PROJECT_SOURCE_DIR}/cmake/Bundle.cmake)
endfunction()
