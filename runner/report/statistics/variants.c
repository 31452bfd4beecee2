#include "report/statistics/variants.h"

#include <string.h>

size_t clr_grid_value_length(const char *values)
{
    size_t length = 0;
    for (int depth = 0; values[length] && (depth > 0 || values[length] != ','); length++)
        depth += (strchr("[{", values[length]) != NULL) - (strchr("]}", values[length]) != NULL);
    return length;
}

const char *clr_next_grid_value(const char *values)
{
    values += clr_grid_value_length(values);
    return values + strspn(values, ", ");
}
