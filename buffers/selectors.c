/* The selectors that need no features. */
#include "buffer.h"

/* Continues a Fisher-Yates shuffle of which `earlier` items came before and the stored ones are the front.
 * Every prefix is then a uniform sample, and the cost is that of the new examples alone. */
static void shuffle_in(clr_selection *selection, int64_t earlier)
{
    for (int i = selection->stored; i < selection->count; i++) {
        int64_t position = clr_random_below(selection->random, ++earlier);
        if (position < selection->quota)
            clr_swap_candidates(selection, i, (int)position);
    }
}

static void select_reservoir(clr_selection *selection)
{
    shuffle_in(selection, selection->history);
}

static void select_random(clr_selection *selection)
{
    shuffle_in(selection, selection->stored);
}

const clr_selector clr_selector_reservoir = {
    {.family = "selector",
     .name = "reservoir",
     .summary = "A uniform sample of all the examples that the buffer's group was ever "
                "offered"},
    select_reservoir};
const clr_selector clr_selector_random = {
    {.family = "selector",
     .name = "random",
     .summary = "A uniform sample of the group's stored examples and the new ones"},
    select_random};
const clr_selector clr_selector_fifo = {
    {.family = "selector", .name = "fifo", .summary = "The newest examples"}, clr_put_newest_first};
