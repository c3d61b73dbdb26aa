# AMD's RadeonML interface over Anylane, under the file name and version that its programs ask for.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(RadeonML SHARED ${sources})
target_compile_definitions(RadeonML PRIVATE RML_BUILD)
target_include_directories(RadeonML PUBLIC include PRIVATE ..)
target_link_libraries(RadeonML PRIVATE anylane)
set_target_properties(RadeonML PROPERTIES SOVERSION 0)
anylane_ship(RadeonML)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT development)
