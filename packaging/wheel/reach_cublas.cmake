# Lets the plug-in find the cuBLAS and cuDNN that pip installs beside the package, also in an environment that is not activated.
include(${CMAKE_CURRENT_LIST_DIR}/../run.cmake)
set(plug_in ${CMAKE_INSTALL_PREFIX}/clrun/native/lib/libclr-cuda.so)
if(EXISTS ${plug_in})
  set(nvidia $ORIGIN/../../../nvidia)
  run(patchelf --print-rpath ${plug_in})
  run(patchelf --set-rpath ${nvidia}/cu13/lib:${nvidia}/cublas/lib:${nvidia}/cudnn/lib:${output} ${plug_in})
endif()
