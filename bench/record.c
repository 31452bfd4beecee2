/* A module for agreement.py: appends each step's inputs, one-hot labels and logits in evaluation mode to
 * steps.bin, as rows of floats. */
#include <clr/strategy.h>

#include <stdio.h>

#define FIELDS(OPTION, STATE)
CLR_DECLARE(FIELDS);

static void write_step(clr_self *self, clr_step *step)
{
    (void)self;
    clr_task *task = clr_step_task(step);
    const clr_batch *batch = clr_step_batch(step);
    const clr_tensor *parts[] = {clr_inputs(batch), clr_one_hot(batch),
                                 clr_frozen_logits(task, clr_weights(task), batch)};
    for (int i = 0; i < 3; i++) {
        const float *values = clr_host_values(parts[i]);
        FILE *file = fopen("steps.bin", "ab");
        if (!file)
            return;
        fwrite(values, sizeof *values, (size_t)clr_rows(parts[i]) * (size_t)clr_cols(parts[i]), file);
        fclose(file);
    }
}

CLR_STRATEGY(record, .component.summary = "Writes each step's batch and logits to a file",
             .batch = write_step);
