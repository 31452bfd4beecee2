# The host code, which tests also link to their stand-in for CUDA.
add_library(clr_cuda_host OBJECT attention.c commands.c convolution.c device.c launches.c memory.c products.c submit.c
  transfer.c work.c)
target_include_directories(clr_cuda_host SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(clr_cuda_host PRIVATE CLR_DEVICE_INTERFACE="${device_interface}")
target_link_libraries(clr_cuda_host PUBLIC clr_base)

add_library(clr-cuda MODULE kernels.cu libraries.c search.c)
if(CUDNN_INCLUDE_DIR)
  target_include_directories(clr_cuda_host SYSTEM PUBLIC ${CUDNN_INCLUDE_DIR})
  target_sources(clr_cuda_host PRIVATE cudnn/batch_norm.c cudnn/convolution.c cudnn/errata.c cudnn/state.c)
  target_sources(clr-cuda PRIVATE cudnn/loading.c)
else()
  target_sources(clr_cuda_host PRIVATE cudnn/absent.c)
endif()
# Unfused multiply-adds, as in the CPU's loops over the same bodies. Local memory is a stack or a spill.
target_compile_options(clr-cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:-fmad=false;-Xptxas=--warn-on-local-memory-usage;$<$<BOOL:${CLR_WERROR}>:-Werror=all-warnings>>")
target_link_libraries(clr-cuda PRIVATE clr_cuda_host Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(clr-cuda PRIVATE LINKER:--no-undefined)
# libraries.c loads cuBLAS and cuDNN, and looks first in the toolkit that built it.
get_filename_component(toolkit_libraries ${CUDA_cublas_LIBRARY} DIRECTORY)
set_target_properties(clr-cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${built_libraries} CUDA_VISIBILITY_PRESET hidden
  INSTALL_RPATH ${toolkit_libraries} BUILD_WITH_INSTALL_RPATH ON)
