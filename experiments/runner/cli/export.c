/* `clrun export`. */
#include "cli/command_line.h"
#include "host/environment.h"

#include <string.h>

void clr_export_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    clr_context *context = session->context;
    const char *path = line->flags[CLR_FLAG_OUTPUT];
    if (!clr_ends_with(path, ".safetensors"))
        clr_fail(context, CLR_BAD_INPUT,
                 "export: give a file whose name ends in .safetensors, as -o FILE.safetensors");
    clr_statement *run = clr_find_run(session, words.items[0]);
    clr_statement *part =
        clr_prepare(run->database, "SELECT bytes FROM weights WHERE run_id = ? ORDER BY part",
                    CLR_VALUES(CLR_STRING(clr_text_at(run, 4))));
    char *bytes = NULL;
    size_t size = 0;
    while (clr_next_row(part)) {
        const void *blob = sqlite3_column_blob(part->handle, 0);
        size_t more = (size_t)sqlite3_column_bytes(part->handle, 0);
        bytes = clr_resize(context, bytes, size + more, 1);
        memcpy(bytes + size, blob ? blob : "", more);
        size += more;
    }
    if (size == 0)
        clr_fail(context, CLR_BAD_INPUT, "%s: run %s has no weights%s", session->database_path,
                 words.items[0],
                 strcmp(clr_text_at(run, 2), "trial") == 0 ? ", as it is a tuning trial"
                 : strcmp(clr_text_at(run, 3), "finished") != 0
                     ? ", as it has not finished"
                     : "; run it again with train.keep_weights=true --force, which gives it a new id");
    clr_write_output(context, path, bytes, size);
    printf("Wrote %s\n", path);
}
