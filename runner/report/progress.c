#include "report/progress.h"

#include "base/clock.h"
#include "host/environment.h"
#include "report/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define SECONDS_BETWEEN_BARS 0.1
#define SECONDS_BETWEEN_LINES 5.0

enum { BAR_WIDTH = 20, USUAL_COLUMNS = 80 };

bool clr_is_terminal(FILE *stream)
{
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
}

clr_progress clr_progress_new(bool quiet)
{
    bool tells_events = strcmp(clr_variable("CLRUN_EVENTS", ""), "1") == 0;
    return (clr_progress){
        .quiet = quiet, .on_terminal = clr_is_terminal(stderr), .tells_events = tells_events};
}

static bool is_redrawn(const clr_progress *progress)
{
    return progress->on_terminal || progress->tells_events;
}

/* `parts` end with NULL. */
static bool tell(const clr_progress *progress, const char *kind, const char *const *parts)
{
    if (!progress->tells_events)
        return false;
    fprintf(stderr, "\036%s ", kind);
    for (; *parts; parts++)
        for (const char *at = *parts; *at;) {
            int character = clr_next_character(&at, "\n");
            clr_write_character(stderr, character == '\n' ? '\037' : character);
        }
    fputc('\n', stderr);
    return true;
}

bool clr_progress_tell(const clr_progress *progress, const char *kind, const char *text)
{
    return tell(progress, kind, (const char *[]){text, NULL});
}

void clr_progress_start(clr_progress *progress)
{
    progress->started_at = clr_seconds();
    progress->shown_at = is_redrawn(progress) ? 0 : progress->started_at;
    progress->accounted_at = progress->started_at;
    progress->seconds_aside = progress->seconds_left_aside = 0;
}

void clr_progress_set_aside(clr_progress *progress, double share, double seconds_left)
{
    double now = clr_seconds();
    progress->seconds_aside += share * (now - progress->accounted_at);
    progress->accounted_at = now;
    progress->seconds_left_aside = seconds_left;
}

bool clr_progress_is_due(const clr_progress *progress)
{
    return !progress->quiet && clr_seconds() - progress->shown_at >=
                                   (is_redrawn(progress) ? SECONDS_BETWEEN_BARS : SECONDS_BETWEEN_LINES);
}

static double time_left(const clr_progress *progress, double done)
{
    double elapsed = progress->shown_at - progress->started_at - progress->seconds_aside;
    return progress->seconds_left_aside + (done > 0 ? elapsed * (1 - done) / done : 0);
}

/* Where work was set aside, it is the share of the whole time that has passed. */
static double share_to_show(const clr_progress *progress, double done)
{
    double elapsed = progress->shown_at - progress->started_at, left = time_left(progress, done);
    return progress->seconds_aside > 0 && left > 0 ? elapsed / (elapsed + left) : done;
}

static void describe_time_left(char *text, size_t size, const clr_progress *progress, double done)
{
    long long left = (long long)CLR_MIN(time_left(progress, done) + 0.5, 1e9);
    if (done <= 0 && left == 0)
        snprintf(text, size, "--:-- left");
    else if (left >= 3600)
        snprintf(text, size, "%lld:%02lld:%02lld left", left / 3600, left / 60 % 60, left % 60);
    else
        snprintf(text, size, "%lld:%02lld left", left / 60, left % 60);
}

static void draw_bar(clr_progress *progress, const char *label, double done, const char *left)
{
    struct winsize window = {0};
    int columns =
        ioctl(fileno(stderr), TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : USUAL_COLUMNS;
    char line[512], bar[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < (int)(done * BAR_WIDTH) ? '#' : '-';
    snprintf(line, sizeof line, "[%s] %3d%%  %s  %s", bar, (int)(100 * done), left, label);
    fputc('\r', stderr);
    for (const char *at = line; *at;) {
        int character = clr_next_character(&at, "");
        if (at - line < columns) /* a line that wrapped could not be redrawn */
            clr_write_character(stderr, character);
    }
    fputs("\033[K", stderr);
    progress->bar_is_shown = true;
}

void clr_progress_show(clr_progress *progress, const char *label, double done)
{
    progress->shown_at = clr_seconds();
    char left[64];
    describe_time_left(left, sizeof left, progress, done);
    done = share_to_show(progress, done);
    if (progress->tells_events) {
        char share[32];
        snprintf(share, sizeof share, "%.3f ", done);
        tell(progress, "progress", (const char *[]){share, left, "  ", label, NULL});
    } else if (progress->on_terminal) {
        draw_bar(progress, label, done, left);
    } else {
        clr_write_plain(stderr, label);
        fprintf(stderr, ": %d%%, %s\n", (int)(100 * done), left);
    }
    fflush(stderr);
}

void clr_progress_clear(clr_progress *progress)
{
    if (progress->bar_is_shown || (progress->is_shared && progress->on_terminal && !progress->quiet))
        fputs("\r\033[K", stderr);
    fflush(stderr);
    progress->bar_is_shown = false;
}

void clr_progress_note(clr_progress *progress, const char *text)
{
    if (progress->quiet || clr_progress_tell(progress, "note", text))
        return;
    clr_progress_clear(progress);
    clr_write_plain(stderr, text);
    fputc('\n', stderr);
}

void clr_progress_warn(clr_progress *progress, const char *text)
{
    if (clr_progress_tell(progress, "warning", text))
        return;
    clr_progress_clear(progress);
    fputs("clrun: ", stderr);
    clr_write_plain_lines(stderr, text);
    fputc('\n', stderr);
}

void clr_progress_finished(clr_progress *progress, const char *text)
{
    if (!clr_progress_tell(progress, "finished", text))
        clr_progress_note(progress, text);
}

void clr_progress_error(clr_progress *progress, const char *text)
{
    if (!clr_progress_tell(progress, "error", text))
        clr_progress_warn(progress, text);
}

void clr_progress_failure(clr_progress *progress, const char *name, const char *status, const char *error)
{
    bool is_status = strcmp(status, "failed") == 0 || strcmp(status, "diverged") == 0;
    if (tell(progress, is_status ? status : "warning",
             (const char *[]){name, ": ", status, ": ", error, NULL}))
        return;
    clr_progress_clear(progress);
    fputs("clrun: ", stderr);
    clr_write_plain(stderr, name);
    fprintf(stderr, ": %s: ", status);
    clr_write_plain_lines(stderr, error);
    fputc('\n', stderr);
}
