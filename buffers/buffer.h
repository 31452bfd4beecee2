/* The inside of a buffer.
 *
 * Stored examples fill cells 0 .. count - 1 with no gaps, because an update never lowers the total. A group
 * lists its cells. Quotas never grow once a group has been cut, and a stored group is never emptied, so there
 * are at most `size` groups however long the stream. */
#ifndef CLR_BUFFERS_BUFFER_H
#define CLR_BUFFERS_BUFFER_H

#include "batches/feed.h"

#include <clr/buffer.h>

enum { CLR_BY_NONE, CLR_BY_CLASS, CLR_BY_TASK, CLR_BY_TASK_CLASS };
enum { CLR_UPDATE_AT_TASK, CLR_UPDATE_AT_STEP, CLR_UPDATE_AT_START };
enum { CLR_FIRST_PASS, CLR_ALL_PASSES };
enum { CLR_ADAPTIVE_QUOTA, CLR_FIXED_QUOTA };
enum { CLR_UNIFORM_DRAW, CLR_BALANCED_DRAW };

#define CLR_BUFFER_FIELDS(OPTION, STATE)                                                                   \
    OPTION(integer, size, 2000, "the most examples that the buffer holds", .range = "[0, 100000000]")      \
    OPTION(choice, group_by, task,                                                                         \
           "divide the buffer evenly among groups: not at all, by class, by task, or by each task's "      \
           "classes",                                                                                      \
           .choices = "none|class|task|task_class")                                                        \
    OPTION(name, select, random,                                                                           \
           "the rule that chooses which examples a group keeps; see `clrun list selectors`",               \
           .family = "selector")                                                                           \
    OPTION(choice, update, task,                                                                           \
           "when examples enter the buffer: at each task's end, after each step, or at each task's start", \
           .choices = "task|step|start")                                                                   \
    OPTION(choice, passes, none,                                                                           \
           "with `update: step`, the epochs in which examples may enter; if not set the first, or all "    \
           "where logits or other values are stored",                                                      \
           .choices = "first|all", .formerly = "first", .needs = "update=step")                            \
    OPTION(choice, quota, adaptive,                                                                        \
           "divide `size` among the groups seen so far, or among as many as there will be in the end",     \
           .choices = "adaptive|fixed")                                                                    \
    OPTION(choice, sample, uniform,                                                                        \
           "draw each replayed batch evenly over the stored examples, or evenly over the groups",          \
           .choices = "uniform|balanced")                                                                  \
    OPTION(flag, unit_features, false,                                                                     \
           "scale features to length 1 before `select` compares them, as in herding")
CLR_STRUCT(clr_buffer_settings, CLR_BUFFER_FIELDS);

typedef struct {
    int64_t key;
    const char *label; /* a class's label, a task's number, "TASK/CLASS" where classes recur, or "all" */
    int32_t *members;  /* cells, best first; during an update, a new example is ~(its row in the offer) */
    int count;
    int32_t *room; /* [capacity], somewhere in which the members lie */
    int capacity;
    int64_t history;
    int resizes; /* during this task */
    /* During an update. */
    int stored; /* its size before */
    int quota;  /* its size after; otherwise equal to `count` */
    bool changing;
    int heap_position;
    int drawn; /* during a balanced draw */
} clr_group;

typedef struct {
    int *items;
    int count, capacity;
} clr_group_list;

/* How selectors reach the network. */
typedef struct {
    clr_tensor *(*function)(void *task, const clr_batch *batch); /* gives the examples' features */
    clr_task *task;
} clr_feature_source;

typedef struct clr_stored_column {
    const char *name;
    clr_tensor *values; /* [cell_capacity, width] */
    bool is_offered;    /* offers bring it, and then each one must */
    /* During an update: a row for each offered example, or NULL for zeros. Once a selector has written to it,
     * it is the copy `written`. */
    const clr_tensor *arriving;
    clr_tensor *written;
    struct clr_stored_column *next;
} clr_stored_column;

struct clr_buffer {
    const char *name;
    const struct clr_buffer_settings *settings;
    bool passes_are_set;
    const clr_selector *selector;
    const struct clr_selector_options *selector_options;
    clr_feature_source features;
    clr_feed *feed;
    clr_context *context;
    clr_random selection_random, draw_random;

    int count, cell_capacity;
    clr_example *cells;
    bool *cell_drawn;
    uint32_t *cell_versions; /* raised when a cell gets another example; no batch outlives a process */
    clr_stored_column *columns;
    int offered; /* examples in the update in hand */

    clr_group *groups;
    int group_count, group_capacity;
    int64_t final_groups;
    clr_group_list by_key;    /* all groups, sorted by key */
    clr_group_list heap;      /* all groups; on top, the next to give up a place */
    clr_group_list draw_pool; /* all groups, in the order that balanced draws left them */
    clr_group_list changing;  /* in this update */

    /* During this task. */
    clr_group_list resized;
    int64_t updates, replayed;
    bool in_step; /* then examples count as replayed however they are read */
};

extern const clr_selector clr_selector_reservoir, clr_selector_random, clr_selector_fifo,
    clr_selector_herding, clr_selector_closest;

/* `name` keeps its random streams apart from other buffers'. */
clr_buffer *clr_buffer_new(clr_feed *feed, const char *name, const clr_value *settings,
                           const clr_family *selectors, clr_feature_source features);
/* Zeroes the counts that are kept for each task. */
void clr_buffer_begin_task(clr_buffer *buffer);
/* Whether it is updated after a step on these examples, in that pass over the task. */
bool clr_buffer_takes_step(const clr_buffer *buffer, const clr_batch *examples, int64_t epoch);
/* One update with the offer's examples, and their columns. Other tasks' are left out, unless the stream is
 * blurred. */
void clr_buffer_update(clr_buffer *buffer, const clr_batch *offer);
/* What the examples, labels and columns would take to store. */
int64_t clr_buffer_bytes(const clr_buffer *buffer);
/* How many groups a buffer will have met by the stream's end. */
int64_t clr_count_final_groups(const struct clr_buffer_settings *settings, const clr_stream *stream);
/* After the stream's number of classes has fallen. */
void clr_renew_keys(clr_buffer *buffer);
/* Between updates, once the final number of groups is no longer known. */
void clr_make_quotas_adaptive(clr_buffer *buffer);
/* Loads only into a new buffer. */
void clr_buffer_archive(clr_buffer *buffer, clr_archive *archive);

/* Between this layer's files. */
void clr_group_list_add(clr_buffer *buffer, clr_group_list *list, int group);
const clr_batch *clr_batch_of_cells(clr_buffer *buffer, const int32_t *cells, int count);
/* The examples that `members` lists, and where they are stored. New ones are rows of `offer`. */
clr_batch *clr_batch_of_members(clr_buffer *buffer, const clr_batch *offer, const int32_t *members,
                                int count);
/* Gives such a batch its columns. */
void clr_attach_columns(const clr_buffer *buffer, clr_batch *batch, const int32_t *members);
/* Begins an update: checks the offer's columns, and makes those that are new. */
void clr_receive_columns(clr_buffer *buffer, const clr_batch *offer);
/* Ends it: in every column, these cells get the values of those rows of the offer. */
void clr_commit_columns(const clr_buffer *buffer, const int32_t *rows, const int32_t *cells, int count);
void clr_reserve_members(clr_buffer *buffer, clr_group *group, int count);
/* Moves `members` back by `more` places, at most `count`, which are not set. The old list follows them whole.
 */
void clr_extend_members_forward(clr_buffer *buffer, clr_group *group, int more);
/* Gives back room that is far more than the group needs. */
void clr_trim_members(clr_buffer *buffer, clr_group *group);
/* Puts the new candidates before the stored ones, the latest first, at the cost of the new ones alone. */
void clr_put_newest_first(clr_selection *selection);
/* Makes room for that many examples, at most `size`. The room depends on their number alone. */
void clr_reserve_cells(clr_buffer *buffer, int count);
/* Appends each offered example to its group, which is made if new and marked as changing. */
void clr_sort_into_groups(clr_buffer *buffer, const clr_batch *offer);
/* Keeps the groups from `first` on that got a place, and forgets the others. */
void clr_admit_groups(clr_buffer *buffer, int first);
void clr_mark_changing(clr_buffer *buffer, int group);
/* Sets the quotas of the changing groups, and marks those that must be cut. */
void clr_set_quotas(clr_buffer *buffer);

#endif
