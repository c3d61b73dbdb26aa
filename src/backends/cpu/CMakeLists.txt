# vector/ is compiled once for each instruction set of the target's architecture, and everything else once.
file(GLOB sources CONFIGURE_DEPENDS *.c scalar/*.c)
file(GLOB vector_sources CONFIGURE_DEPENDS vector/*.c)
add_library(anylane_cpu STATIC ${sources})
# Conversions and integer programs are plain loops, which -O2 alone leaves scalar.
target_compile_options(anylane_cpu PRIVATE -ftree-vectorize)

set(flags_avx2 -mavx2 -mfma -mf16c -mprfchw)
set(flags_avx512 -mavx512f -mavx512dq -mavx512vl -mfma -mprfchw)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
    set(instruction_sets avx2 avx512 plain)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    set(instruction_sets neon plain)
else()
    set(instruction_sets plain)
endif()

# Checks of scope would keep the kernels' sums out of registers. Those of pointers repeat AddressSanitizer's own.
if(ANYLANE_SANITIZE)
    set(sanitizer_flags -O2 -fno-sanitize-address-use-after-scope -fno-sanitize=null,object-size,pointer-overflow)
endif()

foreach(set IN LISTS instruction_sets)
    string(TOUPPER ${set} macro)
    add_library(anylane_cpu_${set} OBJECT ${vector_sources})
    target_include_directories(anylane_cpu_${set} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_compile_definitions(anylane_cpu_${set} PRIVATE VECTOR_${macro})
    target_compile_options(anylane_cpu_${set} PRIVATE ${flags_${set}} -ffp-contract=fast -fno-math-errno -ftree-vectorize
        ${sanitizer_flags})
    target_sources(anylane_cpu PRIVATE $<TARGET_OBJECTS:anylane_cpu_${set}>)
    set_target_properties(anylane_cpu_${set} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endforeach()
# Tools that read the compile commands need see each file only once.
set_target_properties(anylane_cpu_plain PROPERTIES EXPORT_COMPILE_COMMANDS ON)
