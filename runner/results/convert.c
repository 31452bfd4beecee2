/* From an empty database, or one of an older format, to the newest. */
#include "results/locks.h"
#include "results/schema.h"
#include "results/scores.h"

int clr_format_of(clr_database *database)
{
    if (clr_execute(database, "SELECT count(*) FROM sqlite_master", NULL) == 0)
        return 0;
    long long version = clr_execute(database, "PRAGMA user_version", NULL);
    if (clr_execute(database, "PRAGMA application_id", NULL) != CLR_APPLICATION_ID || version < 1)
        clr_fail(database->context, CLR_BAD_INPUT,
                 "%s: is not a clrun results database; name another with --db", database->path);
    if (version > CLR_FORMAT_VERSION)
        clr_fail(database->context, CLR_BAD_INPUT,
                 "%s: has format %lld, and this clrun knows %d; use a newer one", database->path, version,
                 CLR_FORMAT_VERSION);
    return (int)version;
}

static void take_steps(void *argument)
{
    clr_database *database = argument;
    clr_context *context = database->context;
    int format = clr_format_of(database);
    if (format == CLR_FORMAT_VERSION) /* another process was quicker */
        return;
    /* Those runs would end with the older format's scores. */
    if (format > 0 && database->uri && clr_has_claimed_runs(database))
        clr_fail(context, CLR_BAD_INPUT,
                 "%s: an older clrun is running an experiment in it. Wait for that to end, or name another "
                 "database with --db",
                 database->path);
    for (const clr_view *view = clr_views; view->name; view++)
        clr_execute(database, clr_format(context, "DROP VIEW IF EXISTS %s", view->name), NULL);
    for (int step = format; step < CLR_FORMAT_VERSION; step++)
        for (const char *const *statement = clr_format_steps[step]; *statement; statement++)
            clr_execute(database, *statement, NULL);
    for (const clr_view *view = clr_views; view->name; view++)
        clr_execute(database, clr_format(context, "CREATE VIEW %s AS\n%s", view->name, view->query), NULL);
    if (format > 0)
        clr_score_finished_runs(database);
    clr_execute_all(database, clr_format(context, "PRAGMA application_id = %d; PRAGMA user_version = %d",
                                         CLR_APPLICATION_ID, CLR_FORMAT_VERSION));
}

void clr_convert(clr_database *database)
{
    clr_transact(database, take_steps, database);
}
