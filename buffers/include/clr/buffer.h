/* The replay buffer, and the selectors that decide what it keeps.
 *
 * A strategy declares one with OPTION(buffer, name, "help") and never adds to it: the training loop offers it
 * the new examples at the moment that its `update` option names, before the strategy's
 * own hook for that moment. With `update: step`, those are the steps' own examples: in a task's first pass
 * or, if they come with columns, in every pass.
 */
#ifndef CLR_BUFFER_H
#define CLR_BUFFER_H

#include <clr/batch.h>
#include <clr/options.h>
#include <clr/random.h>

#pragma GCC visibility push(default)

typedef struct clr_buffer clr_buffer;
typedef struct clr_task clr_task;

clr_table clr_buffer_options; /* for the macro below */
typedef clr_buffer *clr_field_buffer;
#define CLR_OPTION_buffer(...) .kind = CLR_FIELD_GROUP, .table = clr_buffer_options, .help = __VA_ARGS__

/* How many examples it holds now, and how many it may hold. */
int clr_buffer_count(const clr_buffer *buffer);
int clr_buffer_size(const clr_buffer *buffer);
/* A draw with no repeats: `count` examples, or all if there are fewer. */
const clr_batch *clr_buffer_sample(clr_buffer *buffer, int count);
/* Likewise, among the examples of earlier tasks. A blurred stream tells no tasks, so there it is among all.
 */
const clr_batch *clr_buffer_sample_earlier(clr_buffer *buffer, int count);
/* All that it holds, in no promised order. */
const clr_batch *clr_buffer_examples(clr_buffer *buffer);

/* Groups are numbered from 0 in the order they arrived. None is empty. */
int clr_buffer_groups(const clr_buffer *buffer);
/* A group's examples, best first. */
const clr_batch *clr_buffer_group(clr_buffer *buffer, int group);
/* The first example of each group. */
const clr_batch *clr_buffer_leaders(clr_buffer *buffer);

/* Stores `values`, [rows, width], in the column `name` of these examples, for clr_column in later draws. The
 * examples come from one buffer, or are a selector's candidates. The first call makes the column, in which
 * an example holds zeros until it is written. Examples that have left the buffer since they were drawn are
 * passed over, and one that appears twice gets its last row. */
void clr_write_column(const clr_batch *batch, const char *name, const clr_tensor *values);

/* What clr_pad_column adds to a row. As logits, a class that did not exist yet is a tenth as likely as the
 * least likely one that did. */
typedef enum { CLR_PAD_WITH_ZEROS, CLR_PAD_AS_LOGITS } clr_padding;
/* In `grow`: widens the column `name` to `cols`, in every buffer that has it. */
void clr_pad_column(clr_task *task, const char *name, int cols, clr_padding padding);

/* One group's candidates: its stored examples, best first, then the new ones in the order they came. */
typedef struct {
    int count, stored;
    int quota;       /* how many stay: 1 to `count` */
    int64_t history; /* examples offered to the group before this update */
    clr_random *random;
    clr_task *task; /* for the functions of network.h, such as clr_batch_gradient */
    const struct clr_selector_options *options; /* those of CLR_DECLARE_SELECTOR */
} clr_selection;

/* A selector reorders the candidates so that the first `quota` are the ones to keep, best first: later the
 * group may be cut to any prefix without being asked again. */
typedef struct {
    clr_component component;
    void (*select)(clr_selection *selection);
} clr_selector;

/* Gives the file's selector options, from a list like a strategy's. The list has no STATE, and no buffers or
 * optimizers: a selector remembers through clr_write_column. */
#define CLR_DECLARE_SELECTOR(FIELDS)                                     \
    CLR_STRUCT(clr_selector_options, FIELDS);                            \
    static CLR_TABLE(clr_selector_fields, clr_selector_options, FIELDS); \
    static clr_table *clr_declared_fields_ = clr_selector_fields

/* Without CLR_DECLARE_SELECTOR, the tentative definition that this starts with leaves the table NULL. */
#define CLR_SELECTOR(id, ...)                                         \
    static clr_table *clr_declared_fields_;                           \
    static const clr_field *clr_fields_of_##id(void)                  \
    {                                                                 \
        static const clr_field none = {.kind = CLR_FIELD_END};        \
        return clr_declared_fields_ ? clr_declared_fields_() : &none; \
    }                                                                 \
    CLR_DESCRIPTOR_(selector, id, .component.table = clr_fields_of_##id, __VA_ARGS__)

/* The candidates in their present order, with their columns. The batch keeps that order when they move. */
const clr_batch *clr_candidates(clr_selection *selection);
/* [count, width]: the network's features of the candidates, in their present order. */
clr_tensor *clr_candidate_features(clr_selection *selection);
/* Exchanges the candidates at two positions below `count`. */
void clr_swap_candidates(clr_selection *selection, int first, int second);
/* Moves the candidates at the `quota` distinct positions in `best` to the front, in that order. */
void clr_rank_candidates(clr_selection *selection, const int *best);

#pragma GCC visibility pop

#endif
