/* Where a CSV file's table is, and what its columns are for. */
#ifndef CLR_CSV_LAYOUT_H
#define CLR_CSV_LAYOUT_H

#include "sources/csv/cells.h"
#include "sources/csv/rows.h"
#include "table_form.h"

#define CLR_CSV_FIELDS(OPTION, STATE)                                                                        \
    OPTION(path, path, "a CSV file, plain or gzipped")                                                       \
    OPTION(path, test_path, "a CSV file of test examples", .default_text = "none")                           \
    OPTION(path, validation_path, "a CSV file of validation examples, for `tune`", .default_text = "none")   \
    OPTION(text, label, none,                                                                                \
           "the column to predict, by name or by position (1 is the first, -1 the last); if not set the "    \
           "one called label, class, target or y, or else a first or last one of text")                      \
    OPTION(text, task, none,                                                                                 \
           "the column that names the task; if not set any that is called task or task_id")                  \
    OPTION(text, time, none,                                                                                 \
           "the column of dates or numbers that orders the rows; each task is then tested on its last rows") \
    OPTION(labels, inputs, none,                                                                             \
           "the input columns; if not set all others but identifiers, such as patient_id, and remarks")      \
    OPTION(labels, ignore, none, "columns to leave out")                                                     \
    OPTION(labels, categories, none, "columns that are categories though they hold numbers or dates")        \
    OPTION(choice, dates, none,                                                                              \
           "how to read a date such as 01/02/03, where the other dates do not settle it",                    \
           .choices = CLR_DATE_ORDERS)                                                                       \
    OPTION(choice, missing, error,                                                                           \
           "an empty cell among numbers is an error, is 0 or its column's mean, or drops its row; with "     \
           "`time` the default is mean",                                                                     \
           .choices = "error|zero|mean|drop")                                                                \
    OPTION(choice, separator, auto, "the character between cells",                                           \
           .choices = "auto|tab|semicolon|comma|space")                                                      \
    OPTION(choice, decimal, auto, "the decimal mark; the other of point and comma may then group thousands", \
           .choices = "auto|point|comma")                                                                    \
    OPTION(flag, header, none, "whether the first row names the columns; found from the cells if not set")   \
    OPTION(integer, skip, none, "lines to skip above the table; a plain title is skipped without this",      \
           .range = "[0, inf)")                                                                              \
    OPTION(labels, targets, none,                                                                            \
           "several columns to predict, instead of `label`: numbers for regression, or 0 and 1 for "         \
           "multi_label, which can also read a `label` of lists such as a|b",                                \
           .replaces = "label")                                                                              \
    CLR_IMAGE_OPTIONS(OPTION)
CLR_STRUCT(clr_csv_options, CLR_CSV_FIELDS);

typedef struct {
    clr_csv_source source;
    char separator, decimal; /* the second is 0 unless the user set it */
    bool is_further;         /* it is read for a learner, so there are no settings to advise */
    long long first_line;    /* of the examples */
    int width;
    const char **names;  /* NULL with no header */
    clr_csv_row *sample; /* the first examples */
    int sample_count;

    int label, task, time;                                /* columns, or -1 */
    bool labels_are_text, tasks_are_text, times_are_text; /* and not numbers */
    clr_indices targets; /* the columns that hold one each; `label` is then -1 */
    bool lists_labels;   /* a cell of `label` names any number of targets */
    int *features;       /* the input columns */
    int feature_count;
    clr_input_kind *kinds;   /* [feature_count] */
    bool *is_wanted;         /* [width]: the settings name it as an input, so it is never left out */
    clr_indices identifiers; /* the columns that are left out by their names */
} clr_csv_layout;

/* Sets all but the columns' roles. Notes go to `notes`. */
clr_csv_layout clr_find_table(clr_context *context, const clr_value *settings, const char *path,
                              clr_names *notes);
/* The same for text that a program wrote, with commas, decimal points and a header. */
clr_csv_layout clr_plain_table(clr_context *context, clr_csv_source source);
/* The same, in a file of further data, for a table that has the most columns of `known`. */
clr_csv_layout clr_find_known_table(clr_context *context, const clr_table_form *known, const char *path);
/* Sets the roles, from the settings or from the columns of the training file. */
void clr_choose_columns(clr_context *context, const clr_value *settings, bool has_labels,
                        clr_csv_layout *layout);
/* Makes the column `label`, if there is one, what it is under the objective: one target, or lists of labels.
 * `targets` has room for it. */
void clr_take_label_for(clr_objective_kind objective, clr_csv_layout *layout);
/* Sets `kinds` for the columns that are not `forced` to be categories, [width]. */
void clr_judge_kinds(clr_context *context, const bool *forced, clr_csv_layout *layout);
/* Whether more of its first cells are numbers than are text. */
bool clr_column_holds_numbers(const clr_csv_layout *layout, int column);
/* For each of the `count` names, the column that has it, in the same letter case or else in any; or -1. */
int *clr_find_columns(clr_context *context, const char *const *names, int count,
                      const clr_csv_layout *layout);
void clr_match_columns(clr_context *context, const clr_csv_layout *train, clr_csv_layout *layout);

/* "a, b, c", or the first few and the last. */
const char *clr_list_columns(clr_context *context, const clr_csv_layout *layout, clr_indices columns);
/* "column 3 ('age')" */
const char *clr_column_title(clr_context *context, const clr_csv_layout *layout, int column);

/* A cell, kept for a message that may have to wait for the file's end. */
typedef struct {
    long long line;
    int column;
    const char *text;
} clr_csv_place;

static inline clr_csv_place clr_csv_place_of(clr_context *context, clr_csv_row row, int column)
{
    return (clr_csv_place){row.line, column, clr_format(context, "%.80s", row.cells[column])};
}

#define CLR_CSV_REJECT(context, layout, at, format, ...)                                            \
    clr_fail(context, CLR_BAD_INPUT, "%s:%lld: %s: '%s' " format, (layout)->source.path, (at).line, \
             clr_column_title(context, layout, (at).column), (at).text, __VA_ARGS__)

/* Whether a column with this name holds the labels, unless the settings say otherwise. */
bool clr_is_label_name(const char *name);
/* Whether it is left out, unless the settings say otherwise. */
bool clr_is_identifier(clr_context *context, const clr_csv_layout *layout, int column);

#endif
