#include "report/figures/labels.h"

#include <ctype.h>
#include <string.h>

static int length_without_unit(const char *title)
{
    return (int)strlen(title) - 2 * clr_ends_with(title, " %");
}

const char *clr_plot_title(clr_context *context, const clr_measure *measure, const char *words)
{
    char *title = clr_format(context, "%.*s %s", length_without_unit(measure->title), measure->title, words);
    if (!measure->logged) /* whose name is the user's */
        *title = (char)toupper((unsigned char)*title);
    return title;
}

const char *clr_axis_label(clr_context *context, const clr_measure *measure)
{
    int length = length_without_unit(measure->title);
    return measure->title[length] ? clr_format(context, "%.*s (%%)", length, measure->title) : measure->title;
}
