/* The replay buffer, and the selectors that decide what it keeps.
 *
 * A strategy declares one with OPTION(buffer, name, "help") and only reads it: the training loop offers it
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

/* One group's candidates: its stored examples, best first, then the new ones in the order they came. */
typedef struct {
    int count, stored;
    int quota;       /* how many stay: 1 to `count` */
    int64_t history; /* examples offered to the group before this update */
    clr_random *random;
} clr_selection;

/* A selector reorders the candidates so that the first `quota` are the ones to keep, best first: later the
 * group may be cut to any prefix without being asked again. */
typedef struct {
    clr_component component;
    void (*select)(clr_selection *selection);
} clr_selector;

#define CLR_SELECTOR(id, ...) CLR_DESCRIPTOR_(selector, id, __VA_ARGS__)

/* [count, width]: the network's features of the candidates, in their present order. */
clr_tensor *clr_candidate_features(clr_selection *selection);
/* Exchanges the candidates at two positions below `count`. */
void clr_swap_candidates(clr_selection *selection, int first, int second);
/* Moves the candidates at the `quota` distinct positions in `best` to the front, in that order. */
void clr_rank_candidates(clr_selection *selection, const int *best);

#pragma GCC visibility pop

#endif
