/* One request for the rest of a file. */
#ifndef CLR_SOURCES_TRANSFER_H
#define CLR_SOURCES_TRANSFER_H

#include "dataset.h"

typedef struct {
    const clr_data_access *access;
    const char *url, *shown_as;
    int file;     /* which takes what comes */
    int64_t size; /* of that: the request starts there, and updates it */
    int64_t most_bytes;
} clr_transfer;

typedef enum {
    CLR_TRANSFER_ENDED,       /* the server has no more to give */
    CLR_TRANSFER_CLOSED,      /* it never said how much there is, so it may have been cut off */
    CLR_TRANSFER_CUT,         /* by something that may pass */
    CLR_TRANSFER_UNREACHABLE, /* no connection was made */
    CLR_TRANSFER_REFUSED,     /* and asking again would not help */
} clr_transfer_ending;

typedef struct {
    clr_transfer_ending ending;
    const char *cause;  /* of the last three */
    double retry_after; /* the seconds that the server asks for, or 0 */
} clr_transfer_result;

/* If the server sends the whole file instead of its rest, that replaces what was there. Fails with
 * CLR_INTERRUPTED if asked to stop. */
clr_transfer_result clr_transfer_rest(clr_context *context, clr_transfer *transfer);

#endif
