/* Scalars logged in training. They gather on the device and come back together, so a step waits for nothing.
 */
#ifndef CLR_LEARNER_JOURNAL_H
#define CLR_LEARNER_JOURNAL_H

#include "autograd/tensor.h"
#include "observer.h"

typedef struct clr_journal clr_journal;

clr_journal *clr_journal_new(clr_engine *engine);
void clr_journal_add(clr_journal *journal, const char *name, const clr_tensor *value);
/* As clr_journal_add under the name `loss`. Once read back, a value that is not finite fails the run with
 * CLR_DIVERGED, naming its step. */
void clr_journal_add_loss(clr_journal *journal, const clr_tensor *loss);
/* Reports each name's mean since the last report. */
void clr_journal_report(clr_journal *journal, clr_metric_listener *report, void *listener);
void clr_journal_archive(clr_journal *journal, clr_archive *archive);

#endif
