# A script that writes PROGRAM's --help to PAGE as a man page, with SUMMARY as its description.
get_filename_component(name ${PROGRAM} NAME)
string(TOUPPER ${name} title)
execute_process(COMMAND ${PROGRAM} --help OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\\" "\\e" help "${help}")
string(REPLACE "-" "\\-" help "${help}")
string(REPLACE "\n" "\n\\&" help "${help}")
file(WRITE ${PAGE} ".TH ${title} 1 \"\" \"Flyball ${VERSION}\"
.SH NAME
${name} \\- ${SUMMARY}
.SH DESCRIPTION
.nf
${help}
.fi
.SH SEE ALSO
.BR flyball (1)
")
