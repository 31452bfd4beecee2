/* The machine, the count of calls, and errors. */
#include "standin/standin.h"

#define USUAL_MACHINE                                                  \
    {                                                                  \
        .driver = CUDART_VERSION, .gpus = 2, .memory = (size_t)1 << 31 \
    }

standin_state standin = USUAL_MACHINE;

void standin_reset(void)
{
    standin = (standin_state)USUAL_MACHINE;
}

cudaError_t standin_call(void)
{
    if (++standin.counts.calls == standin.failing_call)
        return cudaErrorUnknown;
    return *standin.violation ? cudaErrorIllegalAddress : cudaSuccess;
}

cudaError_t standin_violate(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!*standin.violation)
        vsnprintf(standin.violation, sizeof standin.violation, format, arguments);
    va_end(arguments);
    return cudaErrorIllegalAddress;
}

void standin_log(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (standin.log)
        vfprintf(standin.log, format, arguments);
    va_end(arguments);
}

const char *cudaGetErrorString(cudaError_t error)
{
    return error == cudaErrorIllegalAddress ? standin.violation : "the stand-in failed this call";
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    STANDIN_ENTER();
    *driverVersion = standin.driver;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    STANDIN_ENTER();
    if (standin.driver < CUDART_VERSION / 1000 * 1000)
        return cudaErrorInsufficientDriver;
    *count = standin.gpus;
    return standin.gpus ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaSetDevice(int device)
{
    STANDIN_ENTER();
    return device >= 0 && device < standin.gpus ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaSetDeviceFlags(unsigned int flags)
{
    STANDIN_ENTER();
    standin.sleeps_in_waits = (flags & cudaDeviceScheduleMask) == cudaDeviceScheduleBlockingSync;
    return flags & ~(unsigned)cudaDeviceMask ? cudaErrorInvalidValue : cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    STANDIN_ENTER();
    *prop = (struct cudaDeviceProp){.major = 8, .minor = 6};
    snprintf(prop->name, sizeof prop->name, "Stand-in %d", device);
    return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func)
{
    STANDIN_ENTER();
    *attr = (struct cudaFuncAttributes){.maxThreadsPerBlock = 1024};
    return standin.lacks_code || !func ? cudaErrorNoKernelImageForDevice : cudaSuccess;
}
