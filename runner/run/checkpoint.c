#include "run/checkpoint.h"

#include "base/files.h"
#include "base/hash.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

#define MAGIC "clrunckp"

enum { MAGIC_BYTES = 8, HASH_BYTES = 32, HEADER_BYTES = MAGIC_BYTES + 8 + HASH_BYTES };

const char *clr_checkpoint_path(clr_context *context, const clr_database *database, const char *key,
                                bool is_replacement)
{
    return clr_format(context, "%s-checkpoints/%s%s.ckpt", sqlite3_db_filename(database->handle, "main"), key,
                      is_replacement ? "-replacement" : "");
}

clr_archive clr_checkpoint_begin(clr_context *context, const char *key)
{
    clr_archive archive = {.context = context};
    clr_archive_bytes(&archive, MAGIC, MAGIC_BYTES);
    clr_archive_match(&archive, CLR_ARCHIVE_VERSION);
    clr_archive_bytes(&archive, (char *)key, HASH_BYTES);
    return archive;
}

int clr_checkpoint_write(clr_archive *archive, const char *path)
{
    clr_hash checksum = clr_hash_bytes((clr_hash){""}, archive->bytes, archive->at);
    clr_archive_bytes(archive, checksum.hex, HASH_BYTES);
    int error = ENOENT;
    /* Another run that ends may remove the folder in between. */
    for (int attempt = 0; attempt < 3 && error == ENOENT; attempt++) {
        error = clr_make_parent_folders(archive->context, path);
        error = error ? error : clr_replace_file(archive->context, path, archive->bytes, archive->at);
    }
    return error;
}

clr_archive clr_checkpoint_read(clr_context *context, const char *path, const char *key)
{
    clr_archive archive = {.context = context, .loading = true};
    int error = clr_read_file(context, path, &archive.bytes, &archive.size);
    if (error)
        clr_fail(context, CLR_UNAVAILABLE, "%s", strerror(error));
    if (archive.size < HEADER_BYTES + HASH_BYTES ||
        memcmp(clr_archive_span(&archive, MAGIC_BYTES), MAGIC, MAGIC_BYTES) != 0)
        clr_fail(context, CLR_BAD_INPUT, "it is damaged: it does not start as a checkpoint does");
    archive.size -= HASH_BYTES;
    if (memcmp(clr_hash_bytes((clr_hash){""}, archive.bytes, archive.size).hex, archive.bytes + archive.size,
               HASH_BYTES) != 0)
        clr_fail(context, CLR_BAD_INPUT, "it is damaged: its checksum is wrong");
    long long version = clr_archive_number(&archive, 0, 1, INT32_MAX);
    if (version > CLR_ARCHIVE_VERSION)
        clr_fail(context, CLR_UNAVAILABLE, "it has format %lld, and this clrun knows %d; use a newer one",
                 version, CLR_ARCHIVE_VERSION);
    archive.version = (int)version;
    if (memcmp(clr_archive_span(&archive, HASH_BYTES), key, HASH_BYTES) != 0)
        clr_fail(context, CLR_BAD_INPUT, "it is another run's");
    return archive;
}

void clr_checkpoint_remove(clr_context *context, const char *path)
{
    unlink(clr_format(context, "%s.part", path)); /* first, as nothing would look for it alone */
    unlink(path);
    rmdir(dirname(clr_format(context, "%s", path)));
}
