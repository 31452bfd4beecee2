/* The team of threads does every unit once, whatever becomes of its helpers. */
#include "support/support.h"

#include "devices/cpu/cpu.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_UNITS = 40 };

static struct {
    atomic_int visits[MOST_UNITS], threads[MOST_UNITS];
    pthread_t helper;
    sem_t arrived, released;
} seen;

static const clr_cpu *eager_cpu(clr_context *context, int threads)
{
    return (const clr_cpu *)clr_cpu_device(context, (clr_cpu_options){.threads = threads, .eager = true});
}

static void visit(const void *job, int first, int last, int thread)
{
    (void)job;
    for (int unit = first; unit < last; unit++) {
        seen.visits[unit]++;
        seen.threads[unit] = thread;
    }
}

static void expect_visits(int units, int threads)
{
    for (int unit = 0; unit < MOST_UNITS; unit++) {
        assert_int_equal(atomic_exchange(&seen.visits[unit], 0), unit < units);
        assert_true(unit >= units || seen.threads[unit] < threads);
    }
}

static void each_unit_is_done_once(clr_context *context)
{
    const clr_cpu *cpus[] = {eager_cpu(context, 2), eager_cpu(context, 5), eager_cpu(context, 3)};
    for (int round = 0; round < 3000; round++) {
        const clr_cpu *cpu = cpus[round % 3];
        int units = round / 2 % MOST_UNITS + 1;
        (round % 2 ? clr_cpu_deal : clr_cpu_share)(cpu, visit, NULL, units, 0);
        expect_visits(units, CLR_MIN(cpu->threads, units));
    }
}

/* Ends only if two threads take part. The helper is so slow that the caller falls asleep. */
static void meet(const void *job, int first, int last, int thread)
{
    (void)job, (void)first, (void)last;
    if (thread == 0) {
        sem_wait(&seen.arrived);
        return;
    }
    sem_post(&seen.arrived);
    usleep(20000);
    seen.helper = pthread_self();
}

static void stall(int signal)
{
    (void)signal;
    sem_post(&seen.arrived);
    sem_wait(&seen.released);
}

static void a_stalled_helper_holds_nothing_up(clr_context *context)
{
    const clr_cpu *cpu = eager_cpu(context, 2);
    clr_cpu_share(cpu, meet, NULL, 2, 0);
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = stall}, NULL);
    pthread_kill(seen.helper, SIGTRAP);
    sem_wait(&seen.arrived);
    clr_cpu_share(cpu, visit, NULL, 7, 0);
    expect_visits(7, 1);
    clr_cpu_deal(cpu, visit, NULL, 7, 0);
    expect_visits(7, 1);
    sem_post(&seen.released);
    usleep(20000); /* by when it sleeps */
    clr_cpu_share(cpu, meet, NULL, 2, 0);
}

static void a_forked_process_gets_helpers_of_its_own(clr_context *context)
{
    if (getenv("CLRUN_TEST_EMULATED")) /* qemu-user aborts when the child of a threaded process starts one */
        skip();
    const clr_cpu *cpu = eager_cpu(context, 2);
    clr_cpu_share(cpu, meet, NULL, 2, 0);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        clr_cpu_share(cpu, meet, NULL, 2, 0);
        _exit(0);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(void)
{
    alarm(120); /* a fault here is a wait without end */
    sem_init(&seen.arrived, 0, 0);
    sem_init(&seen.released, 0, 0);
    const struct CMUnitTest tests[] = {
        TEST(each_unit_is_done_once),
        TEST(a_stalled_helper_holds_nothing_up),
        TEST(a_forked_process_gets_helpers_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
