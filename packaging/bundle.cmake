# Makes BUILD/NAME.tar.xz. portable.cmake gives the variables.
cmake_minimum_required(VERSION 3.18)
include(${CMAKE_CURRENT_LIST_DIR}/notices.cmake)
foreach(tool IN ITEMS dpkg-query objdump patchelf strip tar xz)
  find_program(${tool}_path ${tool} REQUIRED)
endforeach()

# Leaves the command's output in `output`.
function(run)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE status OUTPUT_VARIABLE output OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT status EQUAL 0)
    string(JOIN " " command ${ARGN})
    message(FATAL_ERROR "This failed: ${command}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

# Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH, where conda and clusters put other builds of these libraries.
function(set_rpath file rpath)
  run(patchelf --remove-rpath ${file})
  run(patchelf --force-rpath --set-rpath ${rpath} ${file})
endfunction()

set(top ${BUILD}/portable/${NAME})
set(bundled ${top}/${LIBDIR}/clrun)
set(notices ${top}/${DOCDIR}/licenses)
file(REMOVE_RECURSE ${BUILD}/portable ${BUILD}/${NAME}.tar.xz)
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${top} --strip)
file(MAKE_DIRECTORY ${bundled} ${notices})

get_filename_component(libclr ${LIBCLR} NAME)
run(strip --strip-unneeded -o ${top}/${LIBDIR}/${libclr} ${LIBCLR})
set_rpath(${top}/${LIBDIR}/${libclr} $ORIGIN/clrun)
file(RELATIVE_PATH program_to_library /${BINDIR} /${LIBDIR})
set_rpath(${top}/${BINDIR}/clrun $ORIGIN/${program_to_library}:$ORIGIN/${program_to_library}/clrun)

file(GLOB plug_in ${top}/${LIBDIR}/libclr-cuda.so)
file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${LIBCLR} ${OPENBLAS} MODULES ${plug_in} RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|m|mvec|pthread|resolv|rt|util|gcc_s|stdc\\+\\+)\\.so")
if(plug_in)
  run(patchelf --print-rpath ${plug_in})
  run(patchelf --set-rpath $ORIGIN/clrun:${output} ${plug_in})
  add_toolkit_notice(${notices} ${TOOLKIT})
else()
  message(WARNING "The archive has no CUDA plug-in, as this build has none")
endif()

function(bundle library name)
  get_filename_component(library ${library} REALPATH)
  configure_file(${library} ${bundled}/${name} COPYONLY)
  set_rpath(${bundled}/${name} $ORIGIN)
  add_notice(${notices} ${library} ${name})
endfunction()

bundle(${OPENBLAS} ${OPENBLAS_NAME})
foreach(library IN LISTS libraries)
  get_filename_component(name ${library} NAME)
  bundle(${library} ${name})
endforeach()
foreach(file IN LISTS COMPILED_IN)
  add_notice(${notices} ${file} "part of ${libclr}")
endforeach()

file(GLOB binaries ${top}/${BINDIR}/clrun ${top}/${LIBDIR}/*.so ${bundled}/*)
run(objdump --private-headers ${binaries})
string(REGEX MATCHALL "GLIBC_[0-9.]+" versions "${output}")
list(SORT versions COMPARE NATURAL)
list(POP_BACK versions glibc)
string(REPLACE "GLIBC_" "glibc " glibc ${glibc})
file(WRITE ${top}/README.txt "\
${NAME} runs from wherever it is unpacked. It needs ${glibc} or later, and GCC's libgcc_s and libstdc++.

    ${BINDIR}/clrun --help

The manual starts at ${DOCDIR}/README.md. The libraries in ${LIBDIR}/clrun are the work of others, and
${DOCDIR}/licenses has their licences.
")

set(ENV{XZ_DEFAULTS} "-3 --threads=0 $ENV{XZ_DEFAULTS}") # XZ_OPT overrides these
run(tar --create --file ${BUILD}/portable/archive --directory ${BUILD}/portable --owner 0 --group 0 --numeric-owner
  --mode u+rw,go=rX --sort name --xz ${NAME})
file(RENAME ${BUILD}/portable/archive ${BUILD}/${NAME}.tar.xz)
file(REMOVE_RECURSE ${BUILD}/portable)
file(SIZE ${BUILD}/${NAME}.tar.xz bytes)
message(STATUS "${BUILD}/${NAME}.tar.xz has ${bytes} bytes, and needs ${glibc}")
