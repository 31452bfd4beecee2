/* What a folder holds, at any depth, before any meaning is given to it. */
#ifndef CLR_SOURCES_IMAGE_TREE_H
#define CLR_SOURCES_IMAGE_TREE_H

#include "dataset.h"

typedef enum { CLR_NODE_FOLDER, CLR_NODE_IMAGE, CLR_NODE_OTHER_FORMAT } clr_node_kind;

typedef struct clr_image_node clr_image_node;
struct clr_image_node {
    clr_node_kind kind; /* of a file, by the ending of its name */
    const char *path, *name;
    int images;                   /* of any format, here and below */
    clr_image_node *first, *next; /* its children and its siblings, in strverscmp's order */
};

/* Things of one kind that a note is about. */
typedef struct {
    int count;
    const char *first;
} clr_path_tally;

static inline void clr_count_path(clr_path_tally *tally, const char *path)
{
    tally->first = tally->first ? tally->first : path;
    tally->count++;
}

typedef struct {
    const clr_image_node *root;
    const char *real_path;
    clr_path_tally strays,
        loops;            /* visible files that are not images, and links to folders above themselves */
    clr_hash fingerprint; /* of the images' names, sizes and times */
} clr_image_tree;

/* Follows links, and leaves hidden files out. Fails with CLR_UNAVAILABLE if `path` does not exist. */
clr_image_tree clr_read_image_tree(clr_context *context, const clr_data_access *access, const char *path);

#endif
