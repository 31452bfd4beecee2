#include "report/tensorboard/folder.h"

#include "base/files.h"
#include "host/environment.h"
#include "options/names.h"
#include "report/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utf8proc.h>

enum { MOST_NAME_BYTES = 100 };
#define PREFIX "events.out.tfevents."
#define SUFFIX ".clrun"

const char *clr_safe_folder_name(clr_context *context, const char *text)
{
    utf8proc_uint8_t *name = CLR_NEW(context, utf8proc_uint8_t, MOST_NAME_BYTES + 4), *at = name;
    for (int before = 0; *text && at < name + MOST_NAME_BYTES;) {
        int c = clr_next_character(&text, "");
        utf8proc_category_t kind = utf8proc_category(c);
        bool is_kept = (kind >= UTF8PROC_CATEGORY_LU && kind <= UTF8PROC_CATEGORY_ND) ||
                       (c < 128 && at > name && strchr(".-+=,", c));
        if (c != ' ' || before != ',')
            at += utf8proc_encode_char(is_kept ? c : '_', at);
        before = c;
    }
    return at > name ? (const char *)name : "_";
}

/* A TensorBoard that is running reads no file twice, and takes files in the order of their names. So new
 * events get a new name, which comes after the last. */
void clr_store_events(clr_context *context, const char *folder, const clr_events *events)
{
    const char **names = NULL;
    int count = 0, error = clr_list_folder(context, folder, &names, &count);
    if (error && error != ENOENT)
        clr_fail(context, CLR_BAD_INPUT, "cannot write in %s: %s", folder, strerror(error));
    clr_names outdated = {0};
    bool is_current = false;
    unsigned long long last = 0;
    for (int i = 0; !error && i < count; i++) {
        if (strncmp(names[i], PREFIX, strlen(PREFIX)) != 0 || !clr_ends_with(names[i], SUFFIX))
            continue;
        const char *path = clr_format(context, "%s/%s", folder, names[i]);
        const void *bytes = NULL;
        size_t size = 0;
        unsigned long long number = strtoull(names[i] + strlen(PREFIX), NULL, 10);
        last = CLR_MAX(last, number);
        if (clr_map_file(context, path, &bytes, &size) != 0 || !clr_are_our_events(bytes, size))
            continue;
        if (!is_current && size == events->size && memcmp(bytes, events->bytes, size) == 0)
            is_current = true;
        else
            clr_names_add(context, &outdated, path);
    }
    if (!is_current) {
        /* TensorBoard would open a partial file that had the usual name in its own. */
        const char *draft = clr_format(context, "%s/.clrun-export-%d", folder, (int)getpid());
        const char *path = clr_format(context, "%s/" PREFIX "%010llu" SUFFIX, folder, last + 1);
        clr_write_output(context, draft, events->bytes, events->size);
        if (rename(draft, path) != 0) {
            error = errno;
            unlink(draft);
            clr_fail(context, CLR_BAD_INPUT, "cannot write %s: %s", path, strerror(error));
        }
    }
    for (int i = 0; i < outdated.count; i++)
        if (unlink(outdated.items[i]) != 0 && errno != ENOENT)
            clr_fail(context, CLR_BAD_INPUT, "cannot remove %s: %s", outdated.items[i], strerror(errno));
}
