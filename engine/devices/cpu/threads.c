/* How many threads an op gets, and how its units are divided among them. */
#include "devices/cpu/team.h"
#include "devices/cpu/underflow.h"

#include <string.h>

/* Below this, waking a thread and moving the operands to its cache cost more than it saves. */
#define CYCLES_PER_THREAD 40e3

int clr_cpu_team(const clr_cpu *cpu, double cycles)
{
    if (cpu->threads == 1 || (cycles < 2 * CYCLES_PER_THREAD && !cpu->eager))
        return 1;
    return cpu->eager ? cpu->threads : (int)fmin(cpu->threads, cycles / CYCLES_PER_THREAD);
}

static void start_threads(const clr_cpu *cpu)
{
    int error = clr_team_start(cpu->threads);
    if (error)
        clr_fail(
            cpu->context, CLR_FAILED,
            "out of memory or processes: cannot start %d threads (%s); raise `ulimit -v` or `ulimit -u`, or "
            "use fewer threads",
            cpu->threads, strerror(error));
}

static void run(const clr_cpu *cpu, clr_cpu_worker *worker, const void *job, int units, double cycles,
                bool singly)
{
    int members = CLR_MIN(clr_cpu_team(cpu, cycles), units);
    if (members <= 1) {
        clr_work_flushing(worker, job, 0, units, 0);
        return;
    }
    start_threads(cpu);
    clr_team_run((clr_team_task){worker, job, units, members, singly ? CLR_CEIL_DIV(units, members) : 1});
}

void clr_cpu_share(const clr_cpu *cpu, clr_cpu_worker *worker, const void *job, int units, double cycles)
{
    run(cpu, worker, job, units, cycles, false);
}

void clr_cpu_deal(const clr_cpu *cpu, clr_cpu_worker *worker, const void *job, int units, double cycles)
{
    run(cpu, worker, job, units, cycles, true);
}
