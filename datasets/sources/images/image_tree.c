#include "sources/images/image_tree.h"
#include "base/files.h"

#include <errno.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum { ENTRIES_A_REPORT = 5000 };

static const char *const images[] = {"png", "jpg", "jpeg", "jfif", NULL};
static const char *const other_formats[] = {"avif", "bmp", "dcm", "gif", "heic", "heif", "jp2",  "jxl", "pbm",
                                            "pgm",  "pnm", "ppm", "tga", "tif",  "tiff", "webp", NULL};
static const char *const archives[] = {"7z", "bz2", "gz", "rar", "tar", "tgz", "xz", "zip", "zst", NULL};
/* What systems leave in folders, and hide without a dot. */
static const char *const hidden[] = {"__MACOSX", "Thumbs.db", "desktop.ini", "@eaDir", "lost+found", NULL};

typedef struct {
    dev_t device;
    ino_t inode;
    const clr_image_node *node; /* NULL while the walk is inside the folder */
} visit;

typedef struct {
    clr_context *context;
    const clr_data_access *access;
    clr_image_node *root;
    clr_image_tree tree;
    void *visits;
    int entries;
} walk;

static bool is_among(const char *word, const char *const *words)
{
    while (*words && strcasecmp(word, *words) != 0)
        words++;
    return *words;
}

static const char *ending_of(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : "";
}

static int by_identity(const void *a, const void *b)
{
    const visit *x = a, *y = b;
    if (x->device != y->device)
        return x->device < y->device ? -1 : 1;
    return (x->inode > y->inode) - (x->inode < y->inode);
}

static void leave(void *owned_by_the_context)
{
    (void)owned_by_the_context;
}

static void end_walk(void *resource)
{
    tdestroy(((walk *)resource)->visits, leave);
}

static visit *visit_of(walk *w, const struct stat *folder, bool *is_first)
{
    visit *added = CLR_NEW(w->context, visit, 1);
    *added = (visit){folder->st_dev, folder->st_ino, NULL};
    visit *const *found = tsearch(added, &w->visits, by_identity);
    if (!found)
        clr_fail(w->context, CLR_FAILED, "out of memory");
    *is_first = *found == added;
    return *found;
}

static bool examine(walk *w, clr_image_node *node);

static void add_children(walk *w, clr_image_node *folder)
{
    clr_context *scope = clr_context_child(w->context);
    clr_names names = {0};
    int error = clr_list_folder(scope, folder->path, &names.items, &names.count);
    if (error)
        clr_fail(w->context, CLR_BAD_INPUT, "cannot open the folder %s: %s", folder->path, strerror(error));
    clr_image_node **last = &folder->first;
    for (int i = 0; i < names.count; i++) {
        if (is_among(names.items[i], hidden))
            continue;
        clr_image_node *child = CLR_NEW(w->context, clr_image_node, 1);
        child->path = clr_format(w->context, "%s/%s", folder->path, names.items[i]);
        child->name = child->path + strlen(folder->path) + 1;
        if (examine(w, child)) {
            folder->images += child->images;
            *last = child;
            last = &child->next;
        }
    }
    clr_context_free(scope);
}

static bool enter(walk *w, clr_image_node *folder, const struct stat *status)
{
    bool is_first = false;
    visit *v = visit_of(w, status, &is_first);
    if (is_first) {
        add_children(w, folder);
        v->node = folder;
    } else if (!v->node) {
        clr_count_path(&w->tree.loops, folder->path);
    } else if (v->node->images) {
        clr_fail(w->context, CLR_BAD_INPUT,
                 "%s and %s are the same folder, so its images would count twice; remove the link",
                 v->node->path, folder->path);
    }
    return v->node;
}

/* The time of the last change of status tells apart files that an archive gave one size and date. */
static void add_to_fingerprint(walk *w, const clr_image_node *image, const struct stat *status)
{
    const int64_t facts[] = {status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec,
                             status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
    clr_hash named = clr_hash_text(w->tree.fingerprint, image->path + strlen(w->root->path));
    w->tree.fingerprint = clr_hash_bytes(named, facts, sizeof facts);
}

static void count_entry(walk *w)
{
    if (++w->entries > CLR_MOST_EXAMPLES)
        clr_fail(w->context, CLR_BAD_INPUT, "%s: holds more than %d files, the limit", w->root->path,
                 CLR_MOST_EXAMPLES);
    if (w->entries % ENTRIES_A_REPORT == 0 &&
        !clr_report_progress(w->access, (clr_data_progress){"listing", w->root->path, w->entries, 0, false}))
        clr_fail(w->context, CLR_INTERRUPTED, "listing %s was interrupted", w->root->path);
}

/* Fills in a node that has its path and name. Returns whether it belongs in the tree. */
static bool examine(walk *w, clr_image_node *node)
{
    count_entry(w);
    struct stat status;
    if (stat(node->path, &status) != 0) {
        if (errno != ELOOP)
            clr_fail(w->context, CLR_BAD_INPUT, "%s: %s", node->path,
                     errno == ENOENT ? "is a link to nothing; correct or remove it" : strerror(errno));
        clr_count_path(&w->tree.loops, node->path);
        return false;
    }
    if (S_ISDIR(status.st_mode))
        return enter(w, node, &status);
    bool is_readable = is_among(ending_of(node->name), images);
    if (!S_ISREG(status.st_mode) || !(is_readable || is_among(ending_of(node->name), other_formats))) {
        clr_count_path(&w->tree.strays, node->path);
        return false;
    }
    node->kind = is_readable ? CLR_NODE_IMAGE : CLR_NODE_OTHER_FORMAT;
    node->images = 1;
    add_to_fingerprint(w, node, &status);
    return true;
}

/* A link to a folder above the root is a loop too, and would bring in whatever else lies there. */
static void enter_ancestors(walk *w)
{
    char *path = clr_format(w->context, "%s", w->tree.real_path);
    for (char *slash; (slash = strrchr(path, '/')) && slash[1]; *slash = '\0') {
        slash[1] = '\0';
        struct stat status;
        if (stat(path, &status) == 0)
            visit_of(w, &status, &(bool){false});
    }
}

static void walk_root(void *argument)
{
    walk *w = argument;
    const char *path = w->root->path;
    char real_path[PATH_MAX];
    struct stat status;
    if (!realpath(path, real_path) || stat(path, &status) != 0)
        clr_fail(w->context, errno == ENOENT ? CLR_UNAVAILABLE : CLR_BAD_INPUT,
                 "cannot open the folder %s: %s", path, strerror(errno));
    if (!S_ISDIR(status.st_mode))
        clr_fail(w->context, CLR_BAD_INPUT, "%s: %s", path,
                 is_among(ending_of(path), archives)
                     ? "is an archive; unpack it, and set path to the folder that it makes"
                     : "is a file; set path to a folder that holds a folder of images for each class");
    w->tree.real_path = clr_format(w->context, "%s", real_path);
    enter_ancestors(w);
    enter(w, w->root, &status);
}

clr_image_tree clr_read_image_tree(clr_context *context, const clr_data_access *access, const char *path)
{
    int length = (int)strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    clr_image_node *root = CLR_NEW(context, clr_image_node, 1);
    root->name = root->path = clr_format(context, "%.*s", length, path);
    walk *w = clr_alloc_resource(context, sizeof *w, end_walk);
    *w = (walk){.context = context, .access = access, .root = root, .tree.root = root};
    clr_status status = clr_try(context, walk_root, w);
    clr_report_progress(access, (clr_data_progress){.done = -1});
    if (status != CLR_OK)
        clr_fail(context, status, "%s", clr_error(context));
    return w->tree;
}
