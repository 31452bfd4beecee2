/* The memory of a group's list of members, which can grow at either end. */
#include "buffer.h"

#include <string.h>

enum { SPARE = 1024 }; /* room for a step's offer, so that steps do not allocate */

static int room_in_front(const clr_group *g)
{
    return g->room ? (int)(g->members - g->room) : 0;
}

void clr_reserve_members(clr_buffer *buffer, clr_group *g, int count)
{
    int front = room_in_front(g);
    CLR_RESERVE(buffer->context, g->room, g->capacity, front + count);
    g->members = g->room + front;
}

static void move_members(clr_group *g, int front)
{
    g->members = memmove(g->room + front, g->members, (size_t)g->count * sizeof *g->members);
}

/* When the front is used up, it gets room for the whole list, so each new member costs about one move. */
void clr_extend_members_forward(clr_buffer *buffer, clr_group *g, int more)
{
    int front = room_in_front(g);
    if (front < more) {
        clr_reserve_members(buffer, g, 2 * g->count - front);
        move_members(g, g->count);
    }
    g->members -= more;
}

void clr_trim_members(clr_buffer *buffer, clr_group *g)
{
    if (g->capacity / 4 <= g->count + SPARE)
        return;
    move_members(g, 0);
    g->members = g->room = clr_resize(buffer->context, g->room, (size_t)g->count + SPARE, sizeof *g->room);
    g->capacity = g->count + SPARE;
}
