/* The plug-in's kernels, as C functions. */
#include "standin/language.h"

#include "devices/cuda/kernels.cu" // NOLINT(bugprone-suspicious-include)
