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

static bool has_value(const char *values, const char *value)
{
    size_t length = clr_grid_value_length(value);
    for (; *values; values = clr_next_grid_value(values))
        if (clr_grid_value_length(values) == length && strncmp(values, value, length) == 0)
            return true;
    return false;
}

bool clr_are_among(const char *values, const char *some, const char *others)
{
    for (; *values; values = clr_next_grid_value(values))
        if (!has_value(some, values) && !has_value(others, values))
            return false;
    return true;
}

int clr_count_grid_values(const char *values)
{
    int count = 0;
    for (; *values; values = clr_next_grid_value(values))
        count++;
    return count;
}

bool clr_vary_same_settings(const char *a, const char *b)
{
    for (; *a && *b; a = clr_next_grid_value(a), b = clr_next_grid_value(b))
        if (strncmp(a, b, strcspn(a, "=") + 1) != 0)
            return false;
    return !*a && !*b;
}
