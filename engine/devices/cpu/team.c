#include "devices/cpu/team.h"

#include "base/clock.h"
#include "devices/cpu/underflow.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Waking a thread takes as long as a small op. So a helper without work spins over the usual gap between two
 * ops, then offers its core to any other thread, and only then sleeps. */
#define SPINNING_SECONDS 30e-6
#define YIELDING_SECONDS 2e-3

enum { APART = 128 }; /* processors fetch cache lines in pairs */

typedef struct {
    _Alignas(APART) atomic_int unclaimed; /* pieces of its share */
    atomic_bool is_asleep, is_dismissed;
    sem_t bell;
    pthread_t thread;
    struct team *team;
} member;

typedef struct team {
    clr_team_task task; /* a helper may read it only while it holds a piece */
    atomic_int unfinished;
    int size;
    member members[]; /* the first is the caller */
} team;

static _Thread_local team *own_team;
static pthread_key_t ending_key;
static int key_error;

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void wake(member *m)
{
    if (m->is_asleep && atomic_exchange(&m->is_asleep, false))
        sem_post(&m->bell);
}

/* Whoever makes `is_due` true calls `wake` afterwards. */
static void sleep_until(bool is_due(const member *), member *m)
{
    while (!is_due(m)) {
        m->is_asleep = true;
        if (!is_due(m) || !atomic_exchange(&m->is_asleep, false))
            while (sem_wait(&m->bell) != 0 && errno == EINTR)
                continue;
    }
}

static void await(bool is_due(const member *), member *m, double spinning, double yielding)
{
    const double start = clr_seconds();
    double waited = 0;
    while (waited < spinning + yielding) {
        for (int i = 0; i < 16; i++, relax())
            if (is_due(m))
                return;
        if (waited > spinning)
            sched_yield();
        waited = clr_seconds() - start;
    }
    sleep_until(is_due, m);
}

static bool is_called(const member *m)
{
    return m->unclaimed > 0 || m->is_dismissed;
}

static bool is_finished(const member *m)
{
    return m->team->unfinished == 0;
}

static void do_piece(const clr_team_task *task, int share, int piece, int thread)
{
    int64_t all = (int64_t)task->members * task->pieces, number = (int64_t)share * task->pieces + piece;
    int first = (int)(task->units * number / all), last = (int)(task->units * (number + 1) / all);
    if (first < last)
        clr_work_flushing(task->worker, task->job, first, last, thread);
}

/* Does what nobody has begun of a share, and says how many pieces that was. */
static int do_share(team *t, int share, int thread)
{
    atomic_int *unclaimed = &t->members[share].unclaimed;
    int done = 0;
    for (int left = *unclaimed; left > 0;) {
        if (atomic_compare_exchange_weak(unclaimed, &left, left - 1)) {
            do_piece(&t->task, share, t->task.pieces - left, thread);
            done++;
            left = *unclaimed;
        }
    }
    return done;
}

static void *help(void *seat)
{
    member *m = seat;
    team *t = m->team;
    const int thread = (int)(m - t->members);
    for (; !m->is_dismissed; await(is_called, m, SPINNING_SECONDS, YIELDING_SECONDS)) {
        int done = do_share(t, thread, thread);
        if (done == 0)
            continue;
        for (int i = 1; t->task.pieces > 1 && i < t->task.members; i++)
            done += do_share(t, (thread + i) % t->task.members, thread);
        if (atomic_fetch_sub(&t->unfinished, done) == done)
            wake(t->members);
    }
    return NULL;
}

void clr_team_run(clr_team_task task)
{
    team *t = own_team;
    t->task = task;
    atomic_store_explicit(&t->unfinished, task.members * task.pieces, memory_order_relaxed);
    for (int i = 0; i < task.members; i++) {
        t->members[i].unclaimed = task.pieces;
        wake(&t->members[i]);
    }
    double start = clr_seconds();
    int done = 0;
    for (int share = 0; share < task.members; share++)
        done += do_share(t, share, 0);
    /* A helper that takes twice as long has probably lost its core, and can then have this one. */
    if (atomic_fetch_sub(&t->unfinished, done) != done)
        await(is_finished, t->members, SPINNING_SECONDS + (clr_seconds() - start) / CLR_MAX(done, 1), 0);
}

static void end_team(void *ending)
{
    team *t = ending;
    for (int i = 1; i < t->size; i++) {
        t->members[i].is_dismissed = true;
        wake(&t->members[i]);
        pthread_join(t->members[i].thread, NULL);
    }
    free(t);
}

static void replace_team(team *next)
{
    own_team = next;
    pthread_setspecific(ending_key, next);
}

/* A forked process has none of the helpers. */
static void forget_team(void)
{
    free(own_team);
    replace_team(NULL);
}

static void prepare_process(void)
{
    key_error = pthread_key_create(&ending_key, end_team);
    key_error = key_error ? key_error : pthread_atfork(NULL, NULL, forget_team);
}

/* Helpers take no signals but those of their own faults. */
static int start_helpers(team *t, int size)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (int i = 0; i < CLR_COUNT(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int error = 0;
    while (t->size < size && !error) {
        member *m = &t->members[t->size];
        *m = (member){.team = t};
        sem_init(&m->bell, 0, 0);
        error = t->size > 0 ? pthread_create(&m->thread, NULL, help, m) : 0;
        t->size += !error;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

int clr_team_start(int size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (own_team && own_team->size >= size)
        return 0;
    pthread_once(&once, prepare_process);
    team *t = key_error ? NULL : aligned_alloc(APART, sizeof(team) + (size_t)size * sizeof(member));
    if (!t)
        return key_error ? key_error : ENOMEM;
    if (own_team)
        end_team(own_team);
    *t = (team){0};
    int error = start_helpers(t, size);
    if (error)
        end_team(t);
    replace_team(error ? NULL : t);
    return error;
}
