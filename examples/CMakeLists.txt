# Each C file here is a program of its own.
file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE anylane)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

# The library opens Vulkan's loader at run time, but a program with Vulkan code of its own links with it.
find_library(ANYLANE_VULKAN_LOADER NAMES vulkan vulkan-1)
if(ANYLANE_VULKAN_LOADER)
    set(shader ${CMAKE_CURRENT_SOURCE_DIR}/render_and_denoise/render.comp)
    add_custom_command(OUTPUT render.inc DEPENDS ${shader} VERBATIM
        COMMAND ${ANYLANE_GLSLANG} --quiet --target-env vulkan1.2 -x -o render.inc ${shader})
    add_executable(render_and_denoise render_and_denoise/main.c render_and_denoise/renderer.c render.inc)
    target_include_directories(render_and_denoise PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
    target_link_libraries(render_and_denoise PRIVATE anylane deps::vulkan ${ANYLANE_VULKAN_LOADER} Threads::Threads m)
    set_target_properties(render_and_denoise PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()

# The library itself needs no C++ compiler.
include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
    enable_language(CXX)
    add_executable(smooth_frames smooth_frames.cpp)
    target_compile_features(smooth_frames PRIVATE cxx_std_17)
    target_link_libraries(smooth_frames PRIVATE anylane)
    set_target_properties(smooth_frames PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()
