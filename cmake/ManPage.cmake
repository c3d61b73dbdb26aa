# Script: writes the man page PAGE from what PROGRAM's own help says.

# The output of PROGRAM for the given arguments, escaped for roff.
function(ask result)
    execute_process(COMMAND ${PROGRAM} ${ARGN} OUTPUT_VARIABLE text OUTPUT_STRIP_TRAILING_WHITESPACE
                    COMMAND_ERROR_IS_FATAL ANY)
    string(REPLACE "\\" "\\e" text "${text}")
    string(REPLACE "-" "\\-" text "${text}")
    set(${result} "${text}" PARENT_SCOPE)
endfunction()

ask(version --version)
ask(overview --help)
string(REGEX MATCH "^Usage: ([^\n]*)\n([^\n]*)" heading "${overview}")
set(page ".TH ANYLANE 1 \"\" \"${version}\"\n.SH NAME\nanylane \\- ${CMAKE_MATCH_2}\n.SH SYNOPSIS\n${CMAKE_MATCH_1}\n")

string(APPEND page ".SH COMMANDS\n")
string(REGEX MATCHALL "\n  [a-z]+" commands "${overview}")
list(TRANSFORM commands STRIP)
foreach(command IN LISTS commands)
    ask(help ${command} --help)
    string(REGEX REPLACE "^Usage: " ".SS " help "${help}")
    # An option's line: its names, perhaps a value in capitals or a choice of words, and then what it does.
    string(REGEX REPLACE "\n+ +((\\\\-[a-z], )?\\\\-\\\\-[^ ]+ [^ \n]*) +" "\n.TP\n.B \\1\n\\\\&" help "${help}")
    string(APPEND page "${help}\n")
endforeach()
file(WRITE ${PAGE} "${page}.SH SEE ALSO\nThe whole manual is\n.I command.md\nin share/doc/anylane.\n")
