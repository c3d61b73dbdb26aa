# Adds a test that runs under Wine, which reaches lavapipe, or under qemu, which has only the CPU.
function(anylane_add_emulated_test name)
    set(variables)
    set(arguments)
    if(WIN32)
        set(variables WINEPATH=Z:${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
        if(name STREQUAL test_api_no_driver) # What a Windows program puts in its environment does not reach the loader.
            list(APPEND variables VK_DRIVER_FILES=/no/such/driver.json)
        endif()
    else()
        set(variables CMOCKA_SKIP_FILTER=*vulkan*)
        if(name MATCHES "^test_(api|radeonml)_")
            set(arguments cpu)
        endif()
    endif()
    add_test(NAME ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMAND ${PROJECT_SOURCE_DIR}/tools/test-env
             env ${variables} ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${name}> ${arguments})
    set_tests_properties(${name} PROPERTIES TIMEOUT 3600)
    if(NOT WIN32 AND name MATCHES "vulkan|api_devices")
        set_tests_properties(${name} PROPERTIES DISABLED ON)
    endif()
endfunction()

# Stands in for the command, so that this machine's Python tests can run it.
if(CMAKE_CROSSCOMPILING AND NOT WIN32)
    list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
    file(GENERATE OUTPUT emulated/anylane CONTENT "#!/bin/sh\nexec '${emulator}' '$<TARGET_FILE:command>' \"$@\"\n"
         FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endif()
