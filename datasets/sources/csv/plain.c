#include "sources/csv/plain.h"

#include <pthread.h>
#include <string.h>

enum { IGNORED = -1, LABEL = -2, TASK = -3 };

/* One column, or several that are neighbouring features. */
typedef struct clr_plain_run {
    int role; /* or the first feature */
    int count;
} run;

void clr_plain_use_layout(clr_context *context, clr_plain_reader *reader, const clr_csv_layout *layout)
{
    run *runs = CLR_NEW(context, run, layout->width), *last = runs;
    for (int c = 0; c < layout->width; c++)
        runs[c] = (run){c == layout->label ? LABEL : c == layout->task ? TASK : IGNORED, 1};
    for (int f = 0; f < layout->feature_count; f++)
        runs[layout->features[f]].role = f;
    for (const run *next = runs + 1; next < runs + layout->width; next++) {
        if (last->role >= 0 && next->role == last->role + last->count)
            last->count++;
        else
            *++last = *next;
    }
    reader->separator = layout->separator;
    reader->runs = runs;
    reader->run_count = (int)(last - runs) + 1;
}

/* A cell that is bare, or in quotes with none inside. With a table, it must be known there. */
static const char *read_text(const char *at, char separator, const clr_label_table *table, int32_t *id)
{
    bool quoted = *at == '"';
    const char *text = at += quoted;
    while (*at != '"' && *at != '\n' && *at != '\r' && (quoted || *at != separator))
        at++;
    if ((*at == '"') != quoted || (at == text && separator == ' ') ||
        (id && (*id = clr_known_label(table, text, (size_t)(at - text))) < 0))
        return NULL;
    return at + quoted;
}

/* Returns the next line, or NULL. */
static const char *read_line(const clr_plain_reader *reader, const char *line, int example)
{
    const clr_dataset *data = reader->data;
    float *features = data->floats + (ptrdiff_t)example * data->features;
    if (data->tasks)
        data->tasks[example] = 0;
    char separator = reader->separator;
    const char *at = line;
    for (const run *r = reader->runs; r < reader->runs + reader->run_count; r++) {
        if (r > reader->runs && *at++ != separator)
            return NULL;
        while (*at == ' ')
            at++;
        at = r->role >= 0       ? clr_read_plain_numbers(at, separator, reader->mark, features + r->role,
                                                         data->rounded + r->role, r->count)
             : r->role == LABEL ? read_text(at, separator, reader->labels, data->labels + example)
             : r->role == TASK  ? read_text(at, separator, reader->tasks, data->tasks + example)
                                : read_text(at, separator, NULL, NULL);
        if (!at)
            return NULL;
    }
    at += *at == '\r';
    return *at == '\n' ? at + 1 : NULL;
}

/* It takes on no more than the streak, so the work that a declined line wastes is at most that already done.
 * A line too short for its numbers ends the sharing, which keeps the room wanted in proportion to the bytes.
 */
int clr_share_plain_lines(clr_plain_reader *reader, const char *lines, const char *end)
{
    enum { BYTES_WORTH_A_THREAD = 1 << 17 };
    ptrdiff_t bytes = CLR_MIN(end - lines, reader->streak + 1);
    int threads = CLR_MIN(reader->threads, CLR_MOST_PLAIN_SHARES), example = reader->data->count;
    reader->share_count = (int)CLR_MAX(1, CLR_MIN(threads, bytes / BYTES_WORTH_A_THREAD));
    const char *at = lines;
    for (int i = 0; i < reader->share_count; i++) {
        clr_plain_share *share = &reader->shares[i];
        *share = (clr_plain_share){reader, at, example, example};
        for (const char *stop = lines + bytes * (i + 1) / reader->share_count; at < stop; example++) {
            const char *next = (const char *)memchr(at, '\n', (size_t)(end - at)) + 1;
            if (next - at < 2 * (ptrdiff_t)reader->data->features)
                break;
            at = next;
        }
        share->end = example;
    }
    return example - reader->data->count;
}

static void *read_share(void *argument)
{
    clr_plain_share share = *(clr_plain_share *)argument; /* neighbours would share a cache line */
    for (const char *next;
         share.example < share.end && (next = read_line(share.reader, share.at, share.example));
         share.example++)
        share.at = next;
    *(clr_plain_share *)argument = share;
    return NULL;
}

const char *clr_read_plain_lines(clr_plain_reader *reader)
{
    clr_plain_share *share = reader->shares;
    const char *lines = share->at;
    pthread_t threads[CLR_MOST_PLAIN_SHARES];
    int started = 1;
    while (started < reader->share_count &&
           pthread_create(&threads[started], NULL, read_share, share + started) == 0)
        started++;
    read_share(share);
    for (int i = 1; i < started; i++)
        pthread_join(threads[i], NULL);
    while (share->example == share->end && share + 1 < reader->shares + started)
        share++;
    reader->data->count = share->example;
    reader->streak =
        share->example == share->end && share->at > lines ? reader->streak + (share->at - lines) : 0;
    return share->at;
}
