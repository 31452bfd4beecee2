#include "report/page/gallery.h"

#include "host/environment.h"
#include "report/text_stream.h"

#include <ctype.h>
#include <string.h>

static const char *safe_file_name(clr_context *context, const char *name)
{
    char *file = clr_format(context, "%s.svg", name);
    for (char *at = file; at < file + strlen(name); at++)
        if ((unsigned char)*at > 127 || !(isalnum((unsigned char)*at) || *at == '-'))
            *at = '_';
    return file;
}

/* Frees `svg`. */
static void show(clr_gallery *g, clr_text_stream *svg, const char *name, const char *caption)
{
    const char *file = safe_file_name(g->context, name), *picture = clr_streamed_text(g->context, svg);
    fprintf(g->out, "<figure>%s<figcaption>%s <button value=\"%s\">Save SVG</button></figcaption></figure>\n",
            picture, caption, file);
    g->count++;
    if (g->folder) {
        clr_names_add(g->context, &g->paths, clr_format(g->context, "%s/%s", g->folder, file));
        clr_names_add(g->context, &g->pictures, clr_format(g->context, "%s", picture));
    }
    clr_free(svg);
}

void clr_show_plot(clr_gallery *gallery, const clr_plot *plot, const char *name, const char *caption)
{
    clr_text_stream *svg = clr_text_stream_new(gallery->context);
    clr_write_plot(plot, svg->out);
    show(gallery, svg, name, caption);
}

void clr_show_heat_map(clr_gallery *gallery, const clr_heat_map *map, const char *name)
{
    clr_text_stream *svg = clr_text_stream_new(gallery->context);
    clr_write_heat_map(map, svg->out);
    show(gallery, svg, name, "");
}

void clr_save_pictures(const clr_gallery *gallery)
{
    for (int i = 0; i < gallery->paths.count; i++)
        clr_write_output(gallery->context, gallery->paths.items[i], gallery->pictures.items[i],
                         strlen(gallery->pictures.items[i]));
}
