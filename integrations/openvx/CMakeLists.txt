# The OpenVX module, built when an OpenVX is found. CMAKE_PREFIX_PATH tells where to look.
find_path(openvx_INCLUDE_DIR VX/vx.h PATH_SUFFIXES mivisionx)
find_library(openvx_LIBRARY openvx PATH_SUFFIXES bin)
if(NOT openvx_INCLUDE_DIR OR NOT openvx_LIBRARY)
    add_library(vx_anylane_unbuilt OBJECT EXCLUDE_FROM_ALL kernels.c stage.c) # clang-tidy needs a command for each file.
    return()
endif()

add_library(openvx_headers INTERFACE)
target_include_directories(openvx_headers INTERFACE include)
target_include_directories(openvx_headers SYSTEM INTERFACE ${openvx_INCLUDE_DIR})

add_library(vx_anylane MODULE kernels.c stage.c)
target_include_directories(vx_anylane PRIVATE ..)
target_link_libraries(vx_anylane PRIVATE anylane openvx_headers ${openvx_LIBRARY})
anylane_ship(vx_anylane)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT development)
