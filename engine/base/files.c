#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int clr_make_parent_folders(clr_context *context, const char *path)
{
    char *folder = clr_format(context, "%s", path);
    int error = 0;
    for (char *slash = strchr(folder + 1, '/'); slash && !error; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        error = mkdir(folder, 0777) == 0 || errno == EEXIST ? 0 : errno;
        *slash = '/';
    }
    clr_free(folder);
    return error;
}

int clr_read_file(clr_context *context, const char *path, char **bytes, size_t *size)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    *bytes = clr_alloc(context, (size_t)status.st_size + 1, 1);
    FILE *file = fopen(path, "rbe");
    if (!file)
        return errno;
    *size = fread(*bytes, 1, (size_t)status.st_size, file);
    int error = ferror(file) ? errno : 0;
    fclose(file);
    return error;
}

typedef struct {
    void *start;
    size_t size;
} mapping;

static void unmap(void *resource)
{
    const mapping *m = resource;
    if (m->start != MAP_FAILED)
        munmap(m->start, m->size);
}

int clr_map_file(clr_context *context, const char *path, const void **bytes, size_t *size)
{
    mapping *m = clr_alloc_resource(context, sizeof *m, unmap);
    m->start = MAP_FAILED;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno;
    struct stat status;
    if (fstat(file, &status) == 0)
        m->start = mmap(NULL, m->size = (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    int error = m->start == MAP_FAILED ? errno : 0;
    close(file);
    *bytes = m->start;
    *size = m->size;
    return error;
}

typedef struct {
    struct dirent **entries;
    int count;
} listing;

static void free_listing(void *resource)
{
    const listing *list = resource;
    for (int i = 0; i < list->count; i++)
        free(list->entries[i]);
    free(list->entries);
}

static int is_visible(const struct dirent *entry)
{
    return *entry->d_name != '.';
}

int clr_list_folder(clr_context *context, const char *path, const char ***names, int *count)
{
    listing *list = clr_alloc_resource(context, sizeof *list, free_listing);
    list->count = scandir(path, &list->entries, is_visible, versionsort);
    if (list->count < 0)
        return errno;
    *names = CLR_NEW(context, const char *, list->count);
    for (*count = 0; *count < list->count; ++*count)
        (*names)[*count] = list->entries[*count]->d_name;
    return 0;
}

int clr_replace_file(clr_context *context, const char *path, const void *bytes, size_t size)
{
    char *partial = clr_format(context, "%s.part", path);
    FILE *file = fopen(partial, "wbe");
    bool written =
        file && fwrite(bytes, 1, size, file) == size && fflush(file) == 0 && fsync(fileno(file)) == 0;
    int error = written ? 0 : errno;
    if (file && fclose(file) != 0 && !error)
        error = errno;
    if (!error && rename(partial, path) != 0)
        error = errno;
    if (error)
        unlink(partial);
    clr_free(partial);
    return error;
}

clr_file_stamp clr_stamp_file(const char *path)
{
    struct stat status;
    if (!path || stat(path, &status) != 0)
        return (clr_file_stamp){0};
    return (clr_file_stamp){path, status.st_dev, status.st_ino, (uint64_t)status.st_size,
                            (uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec};
}

bool clr_was_rewritten(clr_file_stamp stamp)
{
    clr_file_stamp now = clr_stamp_file(stamp.path);
    return now.device == stamp.device && now.inode == stamp.inode &&
           (now.size != stamp.size || now.modified != stamp.modified);
}

void clr_fail_as_changed(clr_context *context, const char *path)
{
    clr_fail(context, CLR_FAILED, "%s has changed since the runs were planned; give the command again", path);
}

const char *clr_wrong_download(const void *bytes, size_t size, const char *otherwise)
{
    static const char pointer[] = "version https://git-lfs";
    char start[sizeof pointer] = "";
    memcpy(start, bytes, CLR_MIN(size, sizeof start - 1));
    if (start[strspn(start, " \t\r\n\xEF\xBB\xBF")] == '<')
        return "it looks like a web page; download the file itself";
    return strcmp(start, pointer) == 0 ? "it is a Git LFS pointer; run git lfs pull" : otherwise;
}
