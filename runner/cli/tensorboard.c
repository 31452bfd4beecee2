/* `clrun export --tensorboard`. */
#include "report/tensorboard/tensorboard.h"

#include "cli/command_line.h"

/* These return how many runs they wrote. */
static int export_one(const clr_session *session, const char *folder, const char *id)
{
    clr_statement *run = clr_find_run(session, id);
    clr_database *database = run->database;
    int64_t number = sqlite3_column_int64(run->handle, CLR_RUN_ID);
    clr_free(run);
    return clr_export_to_tensorboard(database, number, folder);
}

/* No statement stays open while files are written. */
static int export_all(const clr_session *session, const char *folder)
{
    clr_database *database = clr_database_open(session->context, session->database_path, false);
    const char *next = "SELECT id FROM runs WHERE id > ? AND role = 'final' ORDER BY id LIMIT 1";
    int written = 0;
    for (int64_t id = 0; (id = clr_execute(database, next, CLR_VALUES(CLR_INTEGER(id)))) != 0;)
        written += clr_export_to_tensorboard(database, id, folder);
    return written;
}

void clr_export_events(const clr_session *session, const char *folder, const char *run_id)
{
    int written = run_id ? export_one(session, folder, run_id) : export_all(session, folder);
    if (written == 0)
        clr_fail(session->context, CLR_BAD_INPUT,
                 "%s: has no runs to export; a tuning trial must be named by its id", session->database_path);
    printf("Wrote %d run%s to %s, for tensorboard --logdir\n", written, written == 1 ? "" : "s", folder);
}
