/* The order in time that the tasks' names give or, where they say nothing, the rows. */
#include "label_table.h"
#include "order/readings.h"

#include <string.h>
#include <strings.h>

static clr_indices tasks_as_met(clr_context *context, const clr_dataset *data)
{
    clr_indices met = {CLR_NEW(context, int32_t, data->task_names.count), 0};
    bool *is_met = CLR_NEW(context, bool, data->task_names.count);
    for (const int32_t *task = data->tasks; task < data->tasks + data->count; task++) {
        if (*task < 0 || is_met[*task])
            continue;
        is_met[*task] = true;
        met.items[met.count++] = *task;
    }
    return met;
}

/* Such as 1e-3, which are in order of value already. */
static bool are_numbers_with_exponents(clr_names names)
{
    bool has_exponent = false;
    for (int t = 0; t < names.count; t++) {
        if (isnan(clr_label_number(names.items[t])))
            return false;
        has_exponent |= strpbrk(names.items[t], "eE") != NULL;
    }
    return has_exponent;
}

/* As 1_baseline and 2_followup are, and not 1 month and 2 weeks, or before 2020 and after 2019. */
static bool are_numbered(const clr_ordering *o)
{
    double low = INFINITY, high = 0;
    CLR_EACH_NAME(o, name)
    {
        if (name->count != 1 || !name->parts[0].digits || name->names_unit ||
            (name->degree && clr_is_full_year(name->parts[0])))
            return false;
        low = fmin(low, name->parts[0].value);
        high = fmax(high, name->parts[0].value);
    }
    return high - low + 1 == o->count;
}

/* As site A, site B and site C are. They are in order already. */
static bool are_lettered(clr_names names)
{
    size_t last = strlen(names.items[0]) - 1;
    for (int t = 1; t < names.count; t++)
        if (strlen(names.items[t]) != last + 1 || strncasecmp(names.items[t], names.items[0], last) != 0)
            return false;
    return strcasecmp(names.items[0] + last, "a") == 0;
}

static bool differ_in_degree(const clr_ordering *o)
{
    CLR_EACH_NAME(o, name)
    if (!name->degree || strcmp(name->words, o->names->words) != 0)
        return false;
    return true;
}

static void read_degrees(clr_ordering *o)
{
    clr_ranked *keys = clr_begin_reading(o);
    for (int t = 0; t < o->count; t++)
        keys[t].key[0] = o->names[t].degree;
    clr_end_reading(o);
}

/* Whether the training rows have one task after another, and not merely as sorting by name leaves them. */
static bool are_arranged(const clr_ordering *o, const clr_dataset *data)
{
    int blocks = 1;
    bool is_sorted = true;
    for (int i = 1; i < data->count - data->validation_count - data->test_count; i++) {
        blocks += data->tasks[i] != data->tasks[i - 1];
        is_sorted &= data->tasks[i] >= data->tasks[i - 1];
    }
    return blocks == o->count && !is_sorted;
}

/* For names that give no order. One hint among them, as in New York, may be chance. Returns a note. */
static const char *read_rows(clr_ordering *o, const clr_dataset *data, int unlike)
{
    int hints = 0;
    CLR_EACH_NAME(o, name)
    hints += name->hints_at_order;
    bool follows_rows = are_arranged(o, data);
    if (hints > (follows_rows ? 1 : 0) || clr_all_have_years(o))
        clr_doubt_pair(o, 0, CLR_MAX(unlike, 1));
    for (const int32_t *t = o->met.items + 1; follows_rows && t < o->met.items + o->count; t++)
        if (t[0] < t[-1] && o->names[t[0]].count > 0 &&
            strcmp(o->names[t[0]].words, o->names[t[-1]].words) == 0)
            clr_doubt_pair(o, t[0], t[-1]); /* the rows go against their numbers */
    if (o->doubt)
        return NULL;
    if (!follows_rows)
        return "the tasks' names show no order in time, so they come alphabetically; scenario.order gives "
               "another";
    memcpy(o->order, o->met.items, (size_t)o->count * sizeof *o->order);
    return "the tasks' names show no order in time, so they come as the rows do; scenario.order gives "
           "another";
}

void clr_dataset_order_tasks(clr_context *context, clr_dataset *data)
{
    int count = data->task_names.count;
    data->task_order = clr_index_range(context, 0, count);
    if (count < 2 || are_numbers_with_exponents(data->task_names))
        return;
    clr_context *scope = clr_context_child(context);
    clr_ordering o = {scope,
                      data->task_names,
                      CLR_NEW(scope, clr_name_parts, count),
                      count,
                      tasks_as_met(scope, data),
                      CLR_NEW(scope, clr_ranked, count),
                      .order = data->task_order.items};
    int unlike = -1;
    bool has_numbers = false;
    for (int t = 0; t < count; t++) {
        o.names[t] = clr_parts_of_name(scope, data->task_names.items[t]);
        has_numbers |= o.names[t].count > 0 || o.names[t].clock > 0;
        if (strcmp(o.names[t].words, o.names[0].words) != 0 || o.names[t].degree != o.names[0].degree)
            unlike = t;
    }
    if ((unlike < 0 && has_numbers) || are_numbered(&o))
        clr_read_parts(&o);
    else if (!has_numbers && differ_in_degree(&o))
        read_degrees(&o);
    else if (!are_lettered(data->task_names))
        data->order_note = read_rows(&o, data, unlike);
    data->order_doubt = o.doubt ? clr_format(context, "%s", o.doubt) : NULL;
    clr_context_free(scope);
}
