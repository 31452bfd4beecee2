# The CUDA plug-in is built where there is a toolkit. -DCLR_CUDA=ON insists on it, and OFF leaves it out.
if(NOT DEFINED CLR_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  find_package(CUDAToolkit 11.8 QUIET)
  if(CMAKE_CUDA_COMPILER AND CUDAToolkit_FOUND)
    set(CLR_CUDA ON)
  else()
    message(STATUS "No working CUDA toolkit of 11.8 or later: building for the CPU only")
  endif()
endif()

if(CLR_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES 80-real 90) # newer GPUs compile the PTX of the last
  endif()
  enable_language(CUDA)
  find_package(CUDAToolkit 11.8 REQUIRED)
  # Only cuDNN 9 has this header. The library itself is found when the plug-in loads.
  find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV CUDNN_PATH ENV CONDA_PREFIX
    PATH_SUFFIXES include DOC "The folder of cuDNN 9's headers")
  if(NOT CUDNN_INCLUDE_DIR)
    message(STATUS "No headers of cuDNN 9: the CUDA plug-in will run no convnets")
  endif()
endif()
