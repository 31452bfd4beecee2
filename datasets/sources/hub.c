/* A file's content goes to blobs/ETAG, and snapshots/COMMIT/FILE links to that. refs/REVISION names the
 * commit, and an empty .no_exist/COMMIT/FILE says that there is no such file. */
#include "sources/hub.h"

#include "base/draft.h"
#include "sources/digest.h"
#include "sources/download.h"
#include "sources/hub_client.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FOLDER_VARIABLE "HF_HUB_CACHE"
#define LARGEST_FILE 1000000000000
enum { LARGEST_GIT_FILE = 100000000, ROOM_FOR_A_PAGE = 1000000 };

/* Leaves a file that exists alone. */
static void try_to_create(clr_context *context, const char *path, const char *text)
{
    FILE *file = clr_make_parent_folders(context, path) == 0 ? fopen(path, "wxe") : NULL;
    if (!file)
        return;
    fputs(text, file);
    if (fclose(file) != 0)
        unlink(path);
}

/* Makes the name stand for this commit, unless another process was first. Returns 0 or an errno. */
static int record_commit(const clr_hub_client *client, const char *commit)
{
    clr_context *context = client->context;
    clr_hub_entry entry = client->entry;
    entry.commit = commit;
    clr_draft *draft = NULL;
    int error = clr_make_parent_folders(context, clr_hub_path(context, &entry, "snapshots", ""));
    error = error ? error : clr_make_parent_folders(context, entry.ref);
    error = error ? error : clr_begin_draft(context, entry.ref, 0666, &draft);
    error = error ? error : clr_fill_draft(draft, commit, strlen(commit));
    /* Unlike a link, renaming replaces a damaged file, and works on every file system. */
    if (!error && link(draft->path, entry.ref) != 0 && !clr_find_hub_entry(context, client->name).commit)
        error = clr_finish_draft(draft);
    clr_free(draft);
    return error;
}

/* Asks the hub, and keeps its answer as far as the cache can be written. Returns 0, or the errno if the
 * commit could not be kept. */
static int look_up(clr_hub_client *client, const char *file, clr_hub_answer *answer)
{
    clr_context *context = client->context;
    *answer = clr_ask_hub(client, file);
    if (!answer->commit)
        return 0;
    if (!client->entry.commit) {
        int error = record_commit(client, answer->commit);
        client->entry = clr_find_hub_entry(context, client->name);
        if (!client->entry.commit)
            return error ? error : ENOENT;
        if (strcmp(client->entry.commit, answer->commit) != 0)
            *answer = clr_ask_hub(client, file);
    }
    if (!answer->exists && answer->commit)
        try_to_create(context, clr_hub_path(context, &client->entry, ".no_exist", file), "");
    try_to_create(context, clr_format(context, "%s/CACHEDIR.TAG", client->entry.cache),
                  "Signature: 8a477f597d28d172789f06886806bc55\n# Backups may skip this folder.\n");
    return 0;
}

/* The hub's other etags are Git's names. A mirror's may only look so, and serve only where there is no size.
 */
static void verify(clr_context *context, const char *path, const char *shown_as, const void *expected)
{
    const clr_hub_answer *wanted = expected;
    clr_file_digest found = clr_digest_file(context, path, shown_as);
    const char *checksum = clr_is_hex(wanted->etag, CLR_SHA256_DIGITS) ? found.sha256
                           : wanted->size < 0 ? clr_git_name_of_file(context, path, shown_as)
                                              : wanted->etag;
    bool has_size = wanted->size < 0 || (int64_t)found.size == wanted->size;
    if (has_size && strcmp(checksum, wanted->etag) == 0)
        return;
    if (found.mistake)
        clr_fail(context, CLR_BAD_INPUT, "%s: is not the file: %s", shown_as, found.mistake);
    if (!has_size)
        clr_fail(context, CLR_BAD_INPUT, "%s: has %zu bytes, not %lld", shown_as, found.size,
                 (long long)wanted->size);
    clr_fail(context, CLR_BAD_INPUT, "%s: has the wrong checksum: %s, not %s", shown_as, checksum,
             wanted->etag);
}

static const char *download_blob(const clr_hub_client *client, const char *file, const clr_hub_answer *answer)
{
    clr_context *context = client->context;
    const clr_hub_entry *entry = &client->entry;
    const char *blob = clr_format(context, "%s/%s/blobs/%s", entry->cache, entry->folder_name, answer->etag);
    int64_t most_of_its_kind = clr_is_hex(answer->etag, CLR_SHA256_DIGITS) ? LARGEST_FILE : LARGEST_GIT_FILE;
    clr_download_plan plan = {
        .token = client->token,
        .target = blob,
        .part = clr_format(context, "%s.incomplete", blob),
        .lock = clr_format(context, "%s/.locks/%s/%s.lock", entry->cache, entry->folder_name, answer->etag),
        .short_name = file,
        .full_name = clr_format(context, "%s of %s", file, client->name),
        .variable = FOLDER_VARIABLE,
        .most_bytes = answer->size < 0 ? most_of_its_kind : answer->size + ROOM_FOR_A_PAGE,
        .verify = verify,
        .expected = answer};
    clr_names_add(context, &plan.urls, clr_hub_url(client, file));
    clr_run_download(context, &client->downloading, &plan);
    return blob;
}

/* Where a file system has no links, the content itself goes into the snapshot. Returns 0 or an errno. */
static int link_blob(clr_context *context, const char *blob, const char *path)
{
    const char *relative = clr_format(context, "../../blobs%s", strrchr(blob, '/'));
    int error = clr_make_parent_folders(context, path);
    if (error || symlink(relative, path) == 0)
        return error;
    error = errno;
    if (access(path, F_OK) == 0) /* another process made it */
        return 0;
    if (error == EEXIST) /* and leads nowhere */
        return unlink(path) == 0 && symlink(relative, path) == 0 ? 0 : errno;
    if (error == EPERM || error == EOPNOTSUPP || error == ENOSYS)
        return rename(blob, path) == 0 ? 0 : errno;
    return error;
}

static void require_written(clr_context *context, const char *path, int error)
{
    if (error)
        clr_refuse_writing(context, path, error, FOLDER_VARIABLE);
}

const char *clr_fetch_hub_file(clr_context *context, const clr_data_access *access, const char *name,
                               const char *file)
{
    if (clr_hub_file_is_known_absent(context, name, file))
        return NULL;
    const char *path = clr_cached_hub_file(context, name, file), *offline = clr_hub_offline_variable(access);
    if (path)
        return path;
    if (offline)
        clr_fail(
            context, CLR_UNAVAILABLE,
            "%s of %s is not in the cache %s, and %s forbids downloading it.\n  Run this once without that "
            "variable, or set " FOLDER_VARIABLE " to a cache that has the file.",
            file, name, clr_find_hub_entry(context, name).cache, offline);
    clr_hub_client client = clr_hub_client_for(context, access, name);
    clr_hub_answer answer;
    int error = look_up(&client, file, &answer);
    if (!answer.exists)
        return NULL;
    require_written(context, client.entry.ref, error);
    path = clr_hub_path(context, &client.entry, "snapshots", file);
    require_written(context, path, link_blob(context, download_blob(&client, file, &answer), path));
    return path;
}

bool clr_hub_has_file(clr_context *context, const clr_data_access *access, const char *name, const char *file)
{
    if (clr_cached_hub_file(context, name, file))
        return true;
    if (clr_hub_file_is_known_absent(context, name, file) || clr_hub_offline_variable(access))
        return false;
    clr_hub_client client = clr_hub_client_for(context, access, name);
    clr_hub_answer answer;
    look_up(&client, file, &answer);
    return answer.exists;
}
