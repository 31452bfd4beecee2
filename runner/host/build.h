/* Which clrun this is. */
#ifndef CLR_HOST_BUILD_H
#define CLR_HOST_BUILD_H

/* The version, the source's revision and the compiler. */
const char *clr_build_description(void);

#endif
