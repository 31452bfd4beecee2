/* Draws with no repeats, at a cost that depends on the draw and not on the buffer. */
#include "buffer.h"

/* Floyd's algorithm. */
static void draw_uniform(clr_buffer *buffer, int32_t *cells, int count)
{
    for (int i = 0, last = buffer->count - count; i < count; i++, last++) {
        int32_t cell = (int32_t)clr_random_below(&buffer->draw_random, last + 1);
        cells[i] = buffer->cell_drawn[cell] ? last : cell;
        buffer->cell_drawn[cells[i]] = true;
    }
}

static int32_t draw_from(clr_buffer *buffer, clr_group *group)
{
    int32_t cell = 0;
    do
        cell = group->members[clr_random_below(&buffer->draw_random, group->count)];
    while (buffer->cell_drawn[cell]);
    buffer->cell_drawn[cell] = true;
    group->drawn++;
    return cell;
}

/* Rounds over the groups in random order, one example from each, leaving out those that are used up. */
static void draw_balanced(clr_buffer *buffer, int32_t *cells, int count)
{
    int *pool = buffer->draw_pool.items, open = buffer->draw_pool.count;
    int *sources = CLR_HOST_SCRATCH(buffer->feed->engine, int, count);
    for (int i = 0, next = 0; i < count; i++) {
        next = next < open ? next : 0;
        clr_random_sample(&buffer->draw_random, pool + next, open - next, 1);
        sources[i] = pool[next];
        clr_group *group = &buffer->groups[sources[i]];
        cells[i] = draw_from(buffer, group);
        if (group->drawn < group->count) {
            next++;
        } else {
            pool[next] = pool[--open];
            pool[open] = sources[i];
        }
    }
    for (int i = 0; i < count; i++)
        buffer->groups[sources[i]].drawn = 0;
}

static void draw(clr_buffer *buffer, int32_t *cells, int count)
{
    (buffer->settings->sample == CLR_BALANCED_DRAW ? draw_balanced : draw_uniform)(buffer, cells, count);
    for (int i = 0; i < count; i++)
        buffer->cell_drawn[cells[i]] = false;
}

static const clr_batch *batch_of_draw(clr_buffer *buffer, const int32_t *cells, int count)
{
    buffer->replayed += buffer->in_step ? 0 : count;
    return clr_batch_of_cells(buffer, cells, count);
}

const clr_batch *clr_buffer_sample(clr_buffer *buffer, int count)
{
    CLR_REQUIRE_GIVEN(buffer);
    count = CLR_MAX(0, CLR_MIN(count, buffer->count));
    int32_t *cells = CLR_HOST_SCRATCH(buffer->feed->engine, int32_t, count);
    draw(buffer, cells, count);
    return batch_of_draw(buffer, cells, count);
}

/* Draws twice as many each time, until enough of them are of earlier tasks. */
const clr_batch *clr_buffer_sample_earlier(clr_buffer *buffer, int count)
{
    CLR_REQUIRE_GIVEN(buffer);
    const clr_feed *feed = buffer->feed;
    count = feed->task > 0 || feed->stream->blurred ? CLR_MAX(0, CLR_MIN(count, buffer->count)) : 0;
    if (feed->stream->blurred || count == 0)
        return clr_buffer_sample(buffer, count);
    for (int drawn = count;; drawn = CLR_MIN(2 * drawn, buffer->count)) {
        int32_t *cells = CLR_HOST_SCRATCH(feed->engine, int32_t, drawn);
        draw(buffer, cells, drawn);
        int earlier = 0;
        for (int i = 0; i < drawn; i++)
            if (buffer->cells[cells[i]].task < feed->task)
                cells[earlier++] = cells[i];
        if (earlier > count)
            clr_random_sample(&buffer->draw_random, cells, earlier, count);
        if (earlier >= count || drawn == buffer->count)
            return batch_of_draw(buffer, cells, CLR_MIN(earlier, count));
    }
}
