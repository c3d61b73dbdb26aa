# One static library for each layer, anylane_<folder>, and the shared and the static library that hold them all.
set(ANYLANE_LAYERS)
foreach(folder base graph formats plan compiler backends/cpu backends/vulkan runtime vision)
    cmake_path(GET folder FILENAME name)
    if(EXISTS ${PROJECT_SOURCE_DIR}/src/${folder}/CMakeLists.txt)
        add_subdirectory(src/${folder})
    else()
        file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.c)
        add_library(anylane_${name} STATIC ${sources})
    endif()
    target_include_directories(anylane_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(anylane_${name} PUBLIC deps::xxhash Threads::Threads m ${CMAKE_DL_LIBS})
    list(APPEND ANYLANE_LAYERS anylane_${name})
endforeach()

target_link_libraries(anylane_vulkan PUBLIC deps::vulkan)
target_link_libraries(anylane_runtime PUBLIC deps::vulkan)

# src/formats/NAME.proto becomes the header "formats/NAME.pb-c.h" and its source.
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
file(GLOB schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src src/formats/*.proto)
foreach(schema IN LISTS schemas)
    string(REPLACE .proto .pb-c stem ${generated}/${schema})
    add_custom_command(OUTPUT ${stem}.c ${stem}.h DEPENDS src/${schema} VERBATIM
        COMMAND ${ANYLANE_PROTOC} --plugin=${ANYLANE_PROTOC_GEN_C} --c_out=${generated}
                -I${PROJECT_SOURCE_DIR}/src -I${protobuf_c_INCLUDE_DIR} ${schema})
    target_sources(anylane_formats PRIVATE ${stem}.c ${stem}.h)
endforeach()
target_include_directories(anylane_formats SYSTEM PUBLIC ${generated})
target_link_libraries(anylane_formats PUBLIC deps::protobuf_c)

file(CONFIGURE OUTPUT empty.c CONTENT "")
add_library(anylane SHARED ${PROJECT_BINARY_DIR}/empty.c)
target_link_libraries(anylane PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,${ANYLANE_LAYERS}>")
target_include_directories(anylane INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
if(NOT APPLE)
    target_link_options(anylane PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
endif()
if(NOT SKBUILD) # A wheel cannot hold links. Until 1.0, each minor version may change the binary interface.
    set_target_properties(anylane PROPERTIES VERSION ${PROJECT_VERSION}
                          SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endif()
anylane_ship(anylane EXPORT anylane)
anylane_bundle_dependencies(anylane)

set(ANYLANE_STATIC_NEEDS pthread m ${CMAKE_DL_LIBS})
set(parts ${ANYLANE_LAYERS})
list(TRANSFORM parts REPLACE "(.+)" "$<TARGET_FILE:\\1>")
if(protobuf_c_LIBRARY MATCHES "\\.a$")
    list(APPEND parts ${protobuf_c_LIBRARY})
else()
    list(PREPEND ANYLANE_STATIC_NEEDS protobuf-c)
    set_target_properties(anylane PROPERTIES INSTALL_RPATH "${ANYLANE_ORIGIN}/anylane;${ANYLANE_ORIGIN}")
endif()

# One object in which only the API is global, so that our inner names cannot clash with a program's.
if(LINUX AND NOT SKBUILD)
    add_custom_command(OUTPUT anylane.o DEPENDS ${ANYLANE_LAYERS} VERBATIM
        COMMAND ${CMAKE_LINKER} --relocatable --whole-archive ${parts} -o anylane.o
        COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=anl_* anylane.o)
    add_library(anylane_static STATIC ${PROJECT_BINARY_DIR}/anylane.o)
    target_include_directories(anylane_static INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    target_link_libraries(anylane_static INTERFACE ${ANYLANE_STATIC_NEEDS})
    set_target_properties(anylane_static PROPERTIES LINKER_LANGUAGE C OUTPUT_NAME anylane EXPORT_NAME static
                          ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
    install(TARGETS anylane_static EXPORT anylane COMPONENT development)
endif()
