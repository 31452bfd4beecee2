/* The threads that help a calling thread. Each caller has a team of its own, which ends with it. */
#ifndef CLR_CPU_TEAM_H
#define CLR_CPU_TEAM_H

#include "devices/cpu/cpu.h"

/* The units are cut into `members` shares, and each share into `pieces`. */
typedef struct {
    clr_cpu_worker *worker;
    const void *job;
    int units, members, pieces;
} clr_team_task;

/* Makes the caller's team at least so large, counting the caller. Returns 0, or an errno value. */
int clr_team_start(int size);
/* Returns when all pieces are done. A member starts on its own share, and may go on to any piece that nobody
 * has begun. So a thread that has lost its core to another program holds up only the piece in its hands. */
void clr_team_run(clr_team_task task);

#endif
