/* The figures of a page, which may also be saved as files. */
#ifndef CLR_REPORT_GALLERY_H
#define CLR_REPORT_GALLERY_H

#include "options/names.h"
#include "report/figures/svg.h"

typedef struct {
    clr_context *context;
    FILE *out;          /* the page */
    const char *folder; /* or NULL */
    int count;
    clr_names paths, pictures; /* that go into the folder */
} clr_gallery;

/* `name` becomes a file's name, and `caption` is HTML. */
void clr_show_plot(clr_gallery *gallery, const clr_plot *plot, const char *name, const char *caption);
void clr_show_heat_map(clr_gallery *gallery, const clr_heat_map *map, const char *name);
void clr_save_pictures(const clr_gallery *gallery);

#endif
