/* Which steps are graphs, with no wait and no allocation. */
#include "runs.h"
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STEPS = 6 };

#define IMAGES "dataset: {name: synthetic, classes: 6, shape: [4, 4, 3], train: 720, test: 6}"

static standin_counts steady_steps(clr_context *context, const char *yaml, int steps)
{
    clr_context *scope = clr_context_child(context);
    standin_counts counts =
        count_last_steps(clr_quiet_learner(scope, yaml, gpu), steps, getenv("L") ? stdout : NULL);
    clr_context_free(scope);
    return counts;
}

static void survey(clr_context *context)
{
    standin.only_logs = !getenv("REAL");
    for (const clr_component *const *member = clr_strategies.members; *member; member++) {
        const clr_strategy *strategy = (const clr_strategy *)*member;
        if (getenv("S") && !strstr(getenv("S"), (*member)->name))
            continue;
        for (int k = 0; k < 3; k++) {
            if (!clr_serves(strategy, k == 1 ? CLR_IN_TASK : CLR_IN_CLASS))
                continue;
            if (getenv("K") && atoi(getenv("K")) != k)
                continue;
            const char *yaml = clr_format(
                context,
                IMAGES ", scenario: {name: split, tasks: 3, setting: %s}, train: {batch: 16, steps: 14}, "
                       "strategy: %s, model: %s",
                k == 1 ? "task" : "class", clr_tiny_strategy(context, strategy),
                strategy->needs_transformer
                    ? (k == 2 ? "{name: vit, resize: 4, patch: 2, width: 8, depth: 2, heads: 2, freeze: all}"
                              : "{name: vit, resize: 4, patch: 2, width: 8, depth: 2, heads: 2}")
                : k == 2 ? "{hidden: [8, 8], freeze: 1}"
                         : "{hidden: [8]}");
            fflush(stdout);
            if (fork()) {
                wait(NULL);
                continue;
            }
            printf("%s %d: ", (*member)->name, k);
            standin_counts c = steady_steps(context, yaml, STEPS);
            printf("graphs %d single %d waits %d alloc %d up %d %zu kern %d\n", c.graph_launches, c.launches,
                   c.waits, c.allocations, c.uploads, c.uploaded_bytes / STEPS, c.kernels / STEPS);
            fflush(stdout);
            _exit(0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {GPU_TEST(survey)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
