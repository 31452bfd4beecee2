#include "host/build.h"

#include "revision.h"

#if defined(__clang__)
#define COMPILER "Clang " __clang_version__
#else
#define COMPILER "GCC " __VERSION__
#endif

const char *clr_build_description(void)
{
    return "clrun " CLR_VERSION " (" CLR_REVISION ", " COMPILER ", " CLR_BUILD_TYPE ")";
}
