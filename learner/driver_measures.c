/* The `after_test` hook. It sees test data, so all that a checkpoint would hold must be the same after it. */
#include "driver_state.h"

#include <string.h>

#define RULED_OUT (-1e30)

/* Of what a checkpoint would hold. The first two are parts of the last, and say where a change is. */
typedef struct {
    clr_hash buffers, fields, all;
} fingerprint;

/* Empties the archive, for the next part. */
static clr_hash hash_of(clr_archive *archive)
{
    size_t size = archive->at;
    archive->at = 0;
    return clr_hash_bytes((clr_hash){""}, size ? archive->bytes : "", size);
}

static fingerprint fingerprint_of(clr_learner *learner)
{
    clr_archive archive = {.context = learner->engine->context};
    fingerprint taken;
    for (int i = 0; i < learner->stack.buffer_count; i++)
        clr_buffer_archive(learner->stack.buffers[i], &archive);
    taken.buffers = hash_of(&archive);
    clr_archive_state(learner, &archive);
    taken.fields = hash_of(&archive);
    clr_learner_archive(learner, &archive);
    taken.all = hash_of(&archive);
    clr_free(archive.bytes);
    return taken;
}

static void call_hook(clr_driver *driver, const clr_stack_entry *entry, const clr_test *test)
{
    clr_learner *learner = driver->learner;
    fingerprint before = fingerprint_of(learner);
    clr_journal *of_training = learner->journal;
    learner->journal = driver->measures;
    CLR_CALL(learner, entry, after_test, entry->hooks->after_test(entry->self, &learner->task, test));
    learner->journal = of_training;
    fingerprint after = fingerprint_of(learner);
    if (strcmp(after.all.hex, before.all.hex) == 0)
        return;
    const char *deed = strcmp(after.buffers.hex, before.buffers.hex) != 0
                           ? "drew from a buffer, or wrote to one"
                       : strcmp(after.fields.hex, before.fields.hex) != 0
                           ? "changed a STATE field"
                           : "changed weights, their statistics or an optimizer";
    clr_fail(driver->engine->context, CLR_FAILED,
             "%s, in `after_test`: it %s. That would let test data into training, so this hook may only "
             "compute, and call clr_log_metric",
             entry->hooks->component.name, deed);
}

static clr_tensor *with_only_predictable(const clr_feed *feed, int task, clr_tensor *scores)
{
    uint8_t *allowed = CLR_HOST_SCRATCH(feed->engine, uint8_t, scores->cols);
    float *mask = CLR_HOST_SCRATCH(feed->engine, float, scores->cols);
    clr_mark_predictable(feed->stream, feed->outputs, task, feed->task, allowed);
    for (int i = 0; i < scores->cols; i++)
        mask[i] = allowed[i];
    return clr_mask_logits(clr_at_least(scores, RULED_OUT), clr_from_host(scores, 1, scores->cols, mask));
}

void clr_take_measures(clr_driver *driver, int task, clr_tensor *scores, clr_test_request request)
{
    clr_learner *learner = driver->learner;
    if (!driver->measures)
        driver->measures = clr_journal_new(driver->engine);
    CLR_EACH_WITH(after_test, entry, &learner->stack) {
        clr_mark mark = clr_mark_scratch(driver->engine);
        const clr_batch *examples = clr_batch_of(learner->feed, task, driver->stream->tasks[task].test);
        clr_enter_phase(learner, CLR_AT_PREDICT, (uint64_t)task << 32 | UINT32_MAX);
        call_hook(driver, entry,
                  &(clr_test){task + 1, examples, with_only_predictable(learner->feed, task, scores)});
        clr_end_hooks(learner, mark);
    }
    clr_journal_report(driver->measures, request.measure, request.listener);
}
