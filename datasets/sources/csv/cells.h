/* What a cell of a CSV file holds. */
#ifndef CLR_CSV_CELLS_H
#define CLR_CSV_CELLS_H

#include <stdbool.h>

typedef enum { CLR_CELL_NUMBER, CLR_CELL_MISSING, CLR_CELL_TEXT, CLR_CELL_KINDS } clr_cell_kind;

typedef struct {
    clr_cell_kind kind;
    float value;             /* the nearest double, rounded; infinite if it is too large */
    char mark;               /* its decimal mark, or 0 */
    bool could_be_thousands; /* as in 1,234 */
} clr_csv_cell;

/* With a `decimal` mark, the other of '.' and ',' may group thousands. With 0, either is a decimal mark. True
 * and false are 1 and 0. */
clr_csv_cell clr_read_cell(const char *text, char decimal);
/* Reads `count` finite numbers with separators between them, and returns where they end; or NULL. `mark` may
 * be 0. Eight bytes past the text's end must be readable. */
const char *clr_read_plain_numbers(const char *at, char separator, char mark, float *values, int count);
/* A number if it is one with either decimal mark. */
clr_cell_kind clr_cell_kind_of(const char *text);

#endif
