# The libFuzzer targets, as one program. It links only in the build that `make fuzz` configures.
get_target_property(command_sources command SOURCES)
list(FILTER command_sources INCLUDE REGEX "/cli/(array|files|npy|report|system|picture/[a-z]*)\\.c$")
get_target_property(command_libraries command LINK_LIBRARIES)
list(REMOVE_ITEM command_libraries anylane)

add_library(command_parts STATIC EXCLUDE_FROM_ALL ${command_sources})
target_include_directories(command_parts PUBLIC $<TARGET_PROPERTY:command,INCLUDE_DIRECTORIES>)
target_link_libraries(command_parts PUBLIC ${command_libraries} test_support)
set_target_properties(command_parts PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(fuzz EXCLUDE_FROM_ALL ${sources})
target_link_libraries(fuzz PRIVATE command_parts)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
foreach(function memory_allocate memory_allocate_aligned region_allocate region_copy region_copy_string region_grow)
    target_link_options(fuzz PRIVATE LINKER:--wrap=${function})
endforeach()
