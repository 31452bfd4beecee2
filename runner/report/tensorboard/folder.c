#include "report/tensorboard/folder.h"

#include "base/files.h"
#include "learners/storage.h"
#include "options/names.h"
#include "report/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utf8proc.h>

enum { MOST_NAME_BYTES = 100, EMPTIED_FILES_KEPT = 3 };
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

/* An event file that an export wrote. */
typedef struct {
    const char *path;
    const void *bytes;
    size_t size, first_record;
} own_file;

typedef struct {
    own_file *files; /* oldest first */
    int count;
    unsigned long long last_number; /* in a name like theirs, whoever wrote the file */
} contents;

static contents contents_of(clr_context *context, const char *folder)
{
    const char **names = NULL;
    int count = 0, error = clr_list_folder(context, folder, &names, &count);
    if (error && error != ENOENT)
        clr_fail(context, CLR_BAD_INPUT, "cannot write in %s: %s", folder, strerror(error));
    contents c = {.files = CLR_NEW(context, own_file, count)};
    for (int i = 0; i < count; i++) {
        if (strncmp(names[i], PREFIX, strlen(PREFIX)) != 0 || !clr_ends_with(names[i], SUFFIX))
            continue;
        unsigned long long number = strtoull(names[i] + strlen(PREFIX), NULL, 10);
        c.last_number = CLR_MAX(c.last_number, number);
        own_file file = {.path = clr_format(context, "%s/%s", folder, names[i])};
        if (clr_map_file(context, file.path, &file.bytes, &file.size) == 0)
            file.first_record = clr_own_first_record(file.bytes, file.size);
        if (file.first_record > 0)
            c.files[c.count++] = file;
    }
    return c;
}

/* A TensorBoard that is running reads no file twice, and takes files in the order of their names. So new
 * events get a name that comes after the last. Its Python reader stops for good if the file in hand is gone,
 * so earlier files are emptied first, and removed some exports later. */
void clr_store_events(clr_context *context, const char *folder, const clr_events *events)
{
    contents c = contents_of(context, folder);
    const own_file *newest = c.count ? &c.files[c.count - 1] : NULL;
    if (newest && newest->size == events->size && memcmp(newest->bytes, events->bytes, events->size) == 0)
        c.count--;
    else
        clr_write_whole(context,
                        clr_format(context, "%s/" PREFIX "%010llu" SUFFIX, folder, c.last_number + 1),
                        events->bytes, events->size);
    for (int i = 0; i < c.count; i++) {
        const own_file *old = &c.files[i];
        if (i < c.count - EMPTIED_FILES_KEPT) {
            if (unlink(old->path) != 0 && errno != ENOENT)
                clr_fail(context, CLR_BAD_INPUT, "cannot remove %s: %s", old->path, strerror(errno));
        } else if (old->size > old->first_record) {
            clr_write_whole(context, old->path, old->bytes, old->first_record);
        }
    }
}
