# The Vulkan backend, with its GLSL compiled to SPIR-V and embedded.
set(generated ${PROJECT_BINARY_DIR}/generated/vulkan)
file(MAKE_DIRECTORY ${generated})
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
set(addresses "")
set(declarations "extern const Shader *const all_shaders[]; // ends with NULL\n")
set(definitions "")

# Adds the array `symbol` to shaders.c. Drivers optimise after specializing; doing so here would only inline.
macro(embed_spirv symbol file)
    set(defines ${ARGN})
    list(TRANSFORM defines PREPEND -D)
    set(words ${generated}/${symbol}.inc)
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/shaders/${file})
    add_custom_command(OUTPUT ${words} DEPENDS ${source} DEPFILE ${words}.d VERBATIM COMMENT "Compiling shader ${symbol}"
        COMMAND ${ANYLANE_GLSLANG} --quiet --target-env vulkan1.2 -g0 -x ${defines} --depfile ${words}.d
                -o ${words} ${source})
    list(APPEND sources ${words})
    string(APPEND definitions "static const uint32_t ${symbol}[] = {\n#include \"${symbol}.inc\"\n};\n")
endmacro()

# shader(NAME FILE DEFINE...) gives `shader_NAME`. It is built with and without NARROW_STORAGE, and the backend takes
# the build that the device can run. A line that itself defines NARROW_STORAGE is built only with it.
macro(shader name file)
    set(given ${ARGN})
    if(NARROW_STORAGE IN_LIST given)
        embed_spirv(${name}_narrow ${file} ${given})
        set(baseline "{0}")
    else()
        embed_spirv(${name}_narrow ${file} ${given} NARROW_STORAGE)
        embed_spirv(${name}_baseline ${file} ${given})
        set(baseline "{${name}_baseline, sizeof ${name}_baseline}")
    endif()
    string(APPEND addresses "&shader_${name}, ")
    string(APPEND declarations "extern const Shader shader_${name};\n")
    string(APPEND definitions
        "const Shader shader_${name} = {\"${name}\", {${name}_narrow, sizeof ${name}_narrow}, ${baseline}};\n")
endmacro()

include(shaders.cmake)
string(APPEND definitions "const Shader *const all_shaders[] = {${addresses}NULL};\n")

file(CONFIGURE OUTPUT ${generated}/shaders.h CONTENT "#pragma once\n#include \"backends/vulkan/launch.h\"\n${declarations}")
file(CONFIGURE OUTPUT ${generated}/shaders.c CONTENT "#include \"shaders.h\"\n${definitions}")
add_library(anylane_vulkan STATIC ${sources} ${generated}/shaders.c)
target_include_directories(anylane_vulkan PUBLIC ${generated})
