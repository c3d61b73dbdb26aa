# The language, warnings and output folders shared by every target.
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${ANYLANE_WERROR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wpointer-arith -Wvla -Wformat=2 -Wno-missing-field-initializers
    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes;-Werror=implicit-function-declaration>")
include_directories(include)

if(WIN32)
    include(cmake/Windows.cmake)
endif()
if(ANYLANE_SANITIZE)
    add_compile_options(-O1 -g1 -fsanitize=${ANYLANE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    # A sanitizer calls dlopen on the program's behalf, and only the older kind of search path then applies.
    add_link_options(-fsanitize=${ANYLANE_SANITIZE} LINKER:--disable-new-dtags)
endif()
