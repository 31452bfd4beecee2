#include "order/readings.h"

#include <stdlib.h>

void clr_doubt_pair(clr_ordering *o, int first, int second)
{
    if (!o->doubt)
        o->doubt = clr_format(o->scope, "whether '%s' comes before or after '%s'", o->texts.items[first],
                              o->texts.items[second]);
}

static int compare_keys(const clr_ranked *a, const clr_ranked *b)
{
    for (int i = 0; i < CLR_KEY_LENGTH; i++)
        if (a->key[i] != b->key[i])
            return a->key[i] < b->key[i] ? -1 : 1;
    return 0;
}

static int by_key(const void *a, const void *b)
{
    int order = compare_keys(a, b);
    return order ? order : ((const clr_ranked *)a)->task - ((const clr_ranked *)b)->task;
}

clr_ranked *clr_begin_reading(clr_ordering *o)
{
    for (int t = 0; t < o->count; t++) {
        const clr_name_parts *name = &o->names[t];
        o->keys[t].task = t;
        for (int i = 0; i < CLR_MOST_NAME_PARTS; i++)
            o->keys[t].key[i] =
                i >= name->count ? -INFINITY : name->parts[i].value * (name->parts[i].is_negative ? -1 : 1);
        o->keys[t].key[CLR_MOST_NAME_PARTS] = name->clock;
    }
    return o->keys;
}

void clr_end_reading(clr_ordering *o)
{
    qsort(o->keys, (size_t)o->count, sizeof *o->keys, by_key);
    for (int i = 0; i < o->count; i++) {
        if (i > 0 && compare_keys(&o->keys[i - 1], &o->keys[i]) == 0)
            clr_doubt_pair(o, o->keys[i - 1].task, o->keys[i].task);
        if (o->readings > 0 && o->order[i] != o->keys[i].task)
            clr_doubt_pair(o, o->order[i], o->keys[i].task);
        o->order[i] = o->keys[i].task;
    }
    o->readings++;
}
