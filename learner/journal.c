#include "journal.h"

#include <string.h>

enum { MOST_NAMES = 256, MOST_PENDING = 4096, LOSS = 0 };

typedef struct {
    const char *name;
    double sum;
    int64_t count;
} series;

struct clr_journal {
    clr_engine *engine;
    series all[MOST_NAMES];
    int names;
    clr_tensor *values; /* [MOST_PENDING, 1] */
    struct {
        int series;
        int64_t step;
    } pending[MOST_PENDING];
    int32_t pending_count;
};

clr_journal *clr_journal_new(clr_engine *engine)
{
    clr_journal *journal = CLR_NEW(engine->context, clr_journal, 1);
    journal->engine = engine;
    journal->values = clr_lasting_tensor(engine, MOST_PENDING, 1);
    journal->all[journal->names++].name = "loss";
    return journal;
}

static void read_back(clr_journal *journal)
{
    float values[MOST_PENDING];
    if (journal->pending_count > 0)
        clr_download(journal->engine, values, journal->values->data,
                     (size_t)journal->pending_count * sizeof(float));
    for (int i = 0; i < journal->pending_count; i++) {
        if (journal->pending[i].series == LOSS && !isfinite(values[i]))
            clr_fail(journal->engine->context, CLR_DIVERGED,
                     "the loss is %s at step %lld; try a lower optimizer.lr",
                     isnan(values[i]) ? "not a number" : "infinite", (long long)journal->pending[i].step);
        journal->all[journal->pending[i].series].sum += values[i];
        journal->all[journal->pending[i].series].count++;
    }
    journal->pending_count = 0;
}

static void add(clr_journal *journal, int index, const clr_tensor *value)
{
    clr_engine *engine = journal->engine;
    clr_require_fit(clr_size(value) == 1, journal->all[index].name, value, NULL);
    if (journal->pending_count == MOST_PENDING)
        read_back(journal);
    CLR_LAUNCH(engine, move_rows, {1, 1, 0}, .x = value->data,
               .to = clr_stage(engine, &journal->pending_count, sizeof(int32_t)),
               .out = journal->values->data);
    journal->pending[journal->pending_count].series = index;
    journal->pending[journal->pending_count++].step = engine->step + 1;
}

void clr_journal_add(clr_journal *journal, const char *name, const clr_tensor *value)
{
    clr_context *context = journal->engine->context;
    int index = 0;
    while (index < journal->names && strcmp(journal->all[index].name, name) != 0)
        index++;
    if (index == LOSS)
        clr_fail(context, CLR_FAILED, "the metric name 'loss' is taken by the total loss");
    if (index == MOST_NAMES)
        clr_fail(context, CLR_FAILED, "a run logs at most %d names; '%s' is one more", MOST_NAMES, name);
    if (index == journal->names)
        journal->all[journal->names++].name = clr_format(context, "%s", name);
    add(journal, index, value);
}

void clr_journal_add_loss(clr_journal *journal, const clr_tensor *loss)
{
    add(journal, LOSS, loss);
}

void clr_journal_report(clr_journal *journal, clr_metric_listener *report, void *listener)
{
    read_back(journal);
    for (series *s = journal->all; s < journal->all + journal->names; s++) {
        if (report && s->count > 0)
            report(listener, s->name, s->sum / (double)s->count);
        *s = (series){.name = s->name};
    }
}

void clr_journal_archive(clr_journal *journal, clr_archive *archive)
{
    read_back(journal);
    CLR_ARCHIVE_WITHIN(archive, journal->names, 1, MOST_NAMES);
    for (series *s = journal->all; s < journal->all + journal->names; s++) {
        s->name = clr_archive_text(archive, journal->engine->context, s->name);
        CLR_ARCHIVE(archive, s->sum);
        CLR_ARCHIVE_WITHIN(archive, s->count, 0, INT64_MAX / 2);
    }
}
