# Script: copies into TO each shared library in FROM that BINARY needs, directly or not, under the name it is needed by.
function(bundle binary)
    execute_process(COMMAND objdump -p ${binary} OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX MATCHALL "NEEDED +[^\n]+" needs "${headers}")
    list(TRANSFORM needs REPLACE "NEEDED +" "")
    # Graphics drivers load the system's own compiler run-time, which a copy of ours must not shadow.
    list(FILTER needs EXCLUDE REGEX "^lib(gcc_s|stdc\\+\\+|[a-z]*san)\\.")
    foreach(name IN LISTS needs)
        if(EXISTS ${FROM}/${name})
            file(COPY_FILE ${FROM}/${name} ${TO}/${name} ONLY_IF_DIFFERENT)
            bundle(${FROM}/${name})
        endif()
    endforeach()
endfunction()

bundle(${BINARY})
