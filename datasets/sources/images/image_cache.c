/* A file is the pixels, then their clr_image_facts, then a seal. It is replaced and never changed, so a
 * process that has mapped it is not disturbed. */
#include "sources/images/image_cache.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT "clrun images 3" /* change it when the same files would give other bytes */
#define TRAILER_BYTES (sizeof(clr_image_facts) + sizeof(clr_hash))

/* `path` need not exist yet. */
static bool lies_inside(clr_context *context, const char *path, const char *real_folder)
{
    char *existing = clr_format(context, "%s%s", *path == '/' ? "" : "./", path), real[PATH_MAX];
    while (!realpath(existing, real)) {
        char *slash = strrchr(existing, '/');
        if (!slash)
            return false;
        *slash = '\0';
    }
    size_t length = strlen(real_folder);
    return strncmp(real, real_folder, length) == 0 && (real[length] == '/' || !real[length]);
}

clr_image_cache clr_image_cache_of(clr_context *context, const clr_data_access *access,
                                   const clr_image_tree *tree, const char *options, clr_dataset *data)
{
    if (!access->cache)
        return (clr_image_cache){0};
    clr_hash name = clr_hash_text(clr_hash_text((clr_hash){""}, tree->real_path), options);
    const char *path = clr_format(context, "%s/images/%s.pixels", access->cache, name.hex);
    if (!lies_inside(context, path, tree->real_path))
        return (clr_image_cache){path, clr_hash_text(clr_hash_text(tree->fingerprint, name.hex), FORMAT)};
    CLR_NOTE(context, data,
             "%s: the images are not cached, as %s is inside their folder; set XDG_CACHE_HOME to another",
             data->name, access->cache);
    return (clr_image_cache){0};
}

/* One comparison finds both a changed folder and a damaged file. */
static clr_hash seal_of(clr_image_cache cache, const uint8_t *contents, size_t size)
{
    return clr_hash_bytes(cache.fingerprint, contents, size - sizeof(clr_hash));
}

static bool is_current(clr_image_cache cache, const uint8_t *contents, size_t size, int count,
                       clr_image_facts *facts)
{
    size_t pixels = size - TRAILER_BYTES;
    if (memcmp(contents + size - sizeof(clr_hash), seal_of(cache, contents, size).hex, sizeof(clr_hash)) != 0)
        return false;
    memcpy(facts, contents + pixels, sizeof *facts);
    return pixels == (size_t)count * clr_stored_image_bytes(facts->shape);
}

const void *clr_image_cache_load(clr_context *context, clr_image_cache cache, int count,
                                 clr_image_facts *facts)
{
    if (!cache.path)
        return NULL;
    clr_context *owner = clr_context_child(context);
    const void *contents = NULL;
    size_t size = 0;
    if (clr_map_file(owner, cache.path, &contents, &size) == 0 && size > TRAILER_BYTES &&
        is_current(cache, contents, size, count, facts))
        return contents;
    clr_context_free(owner);
    return NULL;
}

static void unlock(void *resource)
{
    if (*(int *)resource >= 0)
        close(*(int *)resource);
}

/* Returns 0 or an errno. If another process is writing the file, that is left to it. */
static int write_alone(clr_context *context, const char *path, const void *contents, size_t size)
{
    int error = clr_make_parent_folders(context, path);
    if (error)
        return error;
    const char *lock_path = clr_format(context, "%s.lock", path);
    int *lock = clr_alloc_resource(context, sizeof *lock, unlock);
    *lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (*lock >= 0 && flock(*lock, LOCK_EX | LOCK_NB) == 0)
        error = clr_replace_file(context, path, contents, size);
    else if (errno != EWOULDBLOCK)
        error = errno;
    clr_free(lock);
    return error;
}

void *clr_image_cache_save(clr_context *context, clr_image_cache cache, void *images, clr_image_facts facts,
                           clr_dataset *data)
{
    if (!cache.path)
        return images;
    size_t pixels = (size_t)data->count * clr_stored_image_bytes(facts.shape), size = pixels + TRAILER_BYTES;
    uint8_t *contents = clr_resize(context, images, size, 1);
    memcpy(contents + pixels, &facts, sizeof facts);
    memcpy(contents + size - sizeof(clr_hash), seal_of(cache, contents, size).hex, sizeof(clr_hash));
    int error = write_alone(context, cache.path, contents, size);
    if (error)
        CLR_NOTE(context, data,
                 "%s: the images are not cached, as %s cannot be written: %s; set XDG_CACHE_HOME to another "
                 "folder",
                 data->name, cache.path, strerror(error));
    return contents;
}
