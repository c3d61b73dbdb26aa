# One static library for each layer, anylane_<folder>, and the shared library that holds them all.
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

# src/formats/NAME.proto becomes the header "formats/NAME.pb-c.h" and its source.
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
file(GLOB schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src src/formats/*.proto)
foreach(schema IN LISTS schemas)
    string(REPLACE .proto .pb-c stem ${generated}/${schema})
    add_custom_command(OUTPUT ${stem}.c ${stem}.h DEPENDS src/${schema} VERBATIM
        COMMAND ${ANYLANE_PROTOC} --plugin=${ANYLANE_PROTOC_GEN_C} --c_out=${generated}
                -I${PROJECT_SOURCE_DIR}/src -I${protobuf_INCLUDE_DIR} ${schema})
    target_sources(anylane_formats PRIVATE ${stem}.c ${stem}.h)
endforeach()
target_include_directories(anylane_formats SYSTEM PUBLIC ${generated})
target_link_libraries(anylane_formats PUBLIC deps::protobuf)

file(CONFIGURE OUTPUT empty.c CONTENT "")
add_library(anylane SHARED ${PROJECT_BINARY_DIR}/empty.c)
target_link_libraries(anylane PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,${ANYLANE_LAYERS}>")
set_target_properties(anylane PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
anylane_bundle_dependencies(anylane)
