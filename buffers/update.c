/* An update: sort the offer into groups, set every quota once, select at most once in each group, commit. */
#include "buffer.h"

#include <string.h>

typedef struct {
    clr_buffer *buffer;
    const clr_batch *offer;
    int *positions; /* of each offered row among its group's members */
    int *group_of;  /* each offered row's group, or -1 */
} update;

typedef struct {
    clr_selection visible;
    const update *update;
    clr_group *group;
} group_selection;

static void put_member(const group_selection *s, int position, int32_t member)
{
    s->group->members[position] = member;
    if (member < 0)
        s->update->positions[~member] = position;
}

static void require_position(const group_selection *s, int position)
{
    const clr_buffer *buffer = s->update->buffer;
    if (position < 0 || position >= s->group->count)
        clr_fail(buffer->context, CLR_FAILED, "the selector %s chose candidate %d of %d",
                 buffer->selector->component.name, position, s->group->count);
}

void clr_swap_candidates(clr_selection *selection, int first, int second)
{
    const group_selection *s = (group_selection *)selection;
    require_position(s, first);
    require_position(s, second);
    int32_t member = s->group->members[first];
    put_member(s, first, s->group->members[second]);
    put_member(s, second, member);
}

void clr_rank_candidates(clr_selection *selection, const int *best)
{
    CLR_REQUIRE_GIVEN(best);
    const group_selection *s = (group_selection *)selection;
    const clr_buffer *buffer = s->update->buffer;
    size_t count = (size_t)s->group->count;
    int32_t *old = memcpy(CLR_HOST_SCRATCH(buffer->feed->engine, int32_t, count), s->group->members,
                          count * sizeof *old);
    bool *ranked = memset(CLR_HOST_SCRATCH(buffer->feed->engine, bool, count), 0, count);
    int next = 0;
    for (; next < s->group->quota; next++) {
        require_position(s, best[next]);
        if (ranked[best[next]])
            clr_fail(buffer->context, CLR_FAILED, "the selector %s chose candidate %d twice",
                     buffer->selector->component.name, best[next]);
        ranked[best[next]] = true;
        put_member(s, next, old[best[next]]);
    }
    for (size_t i = 0; i < count; i++)
        if (!ranked[i])
            put_member(s, next++, old[i]);
}

void clr_put_newest_first(clr_selection *selection)
{
    const group_selection *s = (group_selection *)selection;
    int added = selection->count - selection->stored;
    clr_extend_members_forward(s->update->buffer, s->group, added);
    const int32_t *newest = s->group->members + added + selection->count - 1;
    for (int i = 0; i < added; i++)
        put_member(s, i, newest[-i]);
}

static clr_batch *bare_candidates(const group_selection *s)
{
    return clr_batch_of_members(s->update->buffer, s->update->offer, s->group->members, s->group->count);
}

const clr_batch *clr_candidates(clr_selection *selection)
{
    const group_selection *s = (group_selection *)selection;
    clr_batch *candidates = bare_candidates(s);
    clr_attach_columns(s->update->buffer, candidates, s->group->members);
    return candidates;
}

clr_tensor *clr_candidate_features(clr_selection *selection)
{
    const group_selection *s = (group_selection *)selection;
    const clr_buffer *buffer = s->update->buffer;
    clr_tensor *features = buffer->features.function(buffer->features.task, bare_candidates(s));
    return buffer->settings->unit_features ? clr_unit_rows(features) : features;
}

static void select_in(const update *u, int group)
{
    clr_buffer *buffer = u->buffer;
    clr_group *g = &buffer->groups[group];
    if (g->count == g->stored || g->quota == 0)
        return;
    for (int i = g->stored; i < g->count; i++) {
        u->positions[~g->members[i]] = i;
        u->group_of[~g->members[i]] = group;
    }
    clr_mark mark = clr_mark_scratch(buffer->feed->engine);
    group_selection s = {{g->count, g->stored, g->quota, g->history, &buffer->selection_random,
                          buffer->features.task, buffer->selector_options},
                         u,
                         g};
    clr_enter_hook(buffer->context, buffer->selector->component.name, "select");
    buffer->selector->select(&s.visible);
    clr_leave_hook(buffer->context);
    clr_rewind(buffer->feed->engine, mark);
    g->history += g->count - g->stored;
}

/* Gives the kept new examples the cells of the dropped old ones, which are never more, then fresh cells. */
static void assign_cells(const update *u)
{
    clr_buffer *buffer = u->buffer;
    int32_t *rows = CLR_HOST_SCRATCH(buffer->feed->engine, int32_t, u->offer->rows);
    int32_t *cells = CLR_HOST_SCRATCH(buffer->feed->engine, int32_t, u->offer->rows);
    int freed = 0, kept = 0;
    for (int i = 0; i < buffer->changing.count; i++) {
        const clr_group *g = &buffer->groups[buffer->changing.items[i]];
        for (int position = g->quota; position < g->count; position++)
            if (g->members[position] >= 0)
                cells[freed++] = g->members[position];
    }
    for (int row = 0; row < u->offer->rows; row++) {
        if (u->group_of[row] < 0 || u->positions[row] >= buffer->groups[u->group_of[row]].quota)
            continue;
        if (kept >= freed) {
            clr_reserve_cells(buffer, buffer->count + 1);
            cells[kept] = buffer->count++;
        }
        buffer->groups[u->group_of[row]].members[u->positions[row]] = cells[kept];
        buffer->cells[cells[kept]] = u->offer->examples[row];
        buffer->cell_versions[cells[kept]]++;
        rows[kept++] = row;
    }
    clr_commit_columns(buffer, rows, cells, kept);
}

static void resize(clr_buffer *buffer, int group)
{
    clr_group *g = &buffer->groups[group];
    g->count = g->quota;
    g->changing = false;
    clr_trim_members(buffer, g);
    if (g->count > 0 && g->resizes++ == 0)
        clr_group_list_add(buffer, &buffer->resized, group);
}

void clr_buffer_update(clr_buffer *buffer, const clr_batch *offer)
{
    clr_receive_columns(buffer, offer);
    clr_engine *engine = buffer->feed->engine;
    clr_mark mark = clr_mark_scratch(engine);
    update u = {buffer, offer, CLR_HOST_SCRATCH(engine, int, offer->rows),
                CLR_HOST_SCRATCH(engine, int, offer->rows)};
    for (int row = 0; row < offer->rows; row++)
        u.group_of[row] = -1;
    int first_new_group = buffer->group_count;
    buffer->changing.count = 0;

    clr_sort_into_groups(buffer, offer);
    clr_set_quotas(buffer);
    for (int i = 0; i < buffer->changing.count; i++)
        select_in(&u, buffer->changing.items[i]);
    assign_cells(&u);
    for (int i = 0; i < buffer->changing.count; i++)
        resize(buffer, buffer->changing.items[i]);
    clr_admit_groups(buffer, first_new_group);

    buffer->updates++;
    clr_rewind(engine, mark);
}
