#include "report/statistics/timeline.h"

clr_timeline clr_load_timeline(clr_context *context, clr_database *database, int64_t run_id)
{
    clr_timeline t = {.count = 1};
    CLR_RESERVE(context, t.ends, t.capacity, 1);
    t.ends[0] = (clr_moment){0};
    clr_statement *row = clr_prepare(database,
                                     "SELECT task, steps, train_seconds + update_seconds + eval_seconds"
                                     " FROM tasks WHERE run_id = ? ORDER BY task",
                                     CLR_VALUES(CLR_INTEGER(run_id)));
    for (; clr_next_row(row); t.count++) {
        CLR_RESERVE(context, t.ends, t.capacity, t.count + 1);
        clr_moment before = t.ends[t.count - 1];
        t.ends[t.count] = (clr_moment){clr_real_at(row, 0), before.steps + clr_real_at(row, 1),
                                       before.seconds + clr_real_at(row, 2)};
    }
    clr_free(row);
    return t;
}

clr_moment clr_end_of_task(const clr_timeline *timeline, int task)
{
    int low = 0;
    for (int high = timeline->count - 1; low < high;) {
        int middle = (low + high + 1) / 2;
        if (timeline->ends[middle].tasks <= task)
            low = middle;
        else
            high = middle - 1;
    }
    return timeline->ends[low];
}

clr_moment clr_moment_of_step(const clr_timeline *timeline, double step, int task)
{
    clr_moment end = clr_end_of_task(timeline, task);
    if (end.steps == step)
        return end;
    int low = 0;
    for (int high = timeline->count - 1; low < high;) {
        int middle = (low + high) / 2;
        if (timeline->ends[middle].steps < step)
            low = middle + 1;
        else
            high = middle;
    }
    end = timeline->ends[low];
    if (low == 0 || end.steps <= step)
        return end;
    clr_moment start = timeline->ends[low - 1];
    double share = (step - start.steps) / (end.steps - start.steps);
    return (clr_moment){start.tasks + share * (end.tasks - start.tasks), step,
                        start.seconds + share * (end.seconds - start.seconds)};
}
