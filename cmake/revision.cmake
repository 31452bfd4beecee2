# Run at every build: writes the source's git revision to OUTPUT, touching it only when that changes.
execute_process(COMMAND git --git-dir=.git describe --always --dirty WORKING_DIRECTORY "${SOURCE}"
                OUTPUT_VARIABLE revision OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT revision)
  set(revision "unknown revision")
endif()
file(CONFIGURE OUTPUT "${OUTPUT}" CONTENT "#define CLR_REVISION \"${revision}\"\n")
