/* From a table's rows to examples. Rows are first read with one number for each input column. When all are
 * known, categories and dates become the values that they stand for. */
#ifndef CLR_CSV_EXAMPLES_H
#define CLR_CSV_EXAMPLES_H

#include "further.h"
#include "label_table.h"
#include "sources/csv/marks.h"

/* A category's number is its id among its column's texts, or one of these. */
enum { CLR_NO_CATEGORY = -1, CLR_UNCOUNTED_CATEGORY = -2 };

/* What is gathered of a column besides its numbers. */
typedef struct {
    clr_label_table *texts;  /* of categories */
    clr_written_date *dates; /* [examples] */
    clr_time *moments;       /* [examples], once their file has been read */
    clr_date_evidence evidence;
    clr_csv_place first_date; /* that needs an order */
    clr_date_order order;
    int exact_feature; /* while the dataset has `remainders`: whose those are, or -1 */
    bool has_unread_text;
} clr_csv_column;

/* Each row's labels, one row after another. */
typedef struct {
    int *ids, *ends; /* the second has a place in the first for each example */
    int id_capacity, end_capacity;
} clr_csv_lists;

typedef struct {
    clr_context *context;
    const clr_data_access *access;
    clr_dataset *data;
    int capacity, report_at;
    clr_label_table *labels, *tasks;
    clr_csv_column *columns; /* one for each input, and then the time's */
    bool has_texts;
    clr_csv_lists lists;
    clr_recent_cells *recent; /* NULL while the table is small */

    /* For the caller to set. */
    clr_missing missing;
    clr_date_order set_order;
    const clr_table_form *earlier; /* of further data */

    /* The file in hand. */
    const clr_csv_layout *layout;
    clr_csv_row row;
    clr_csv_marks marks;
    long long gaps, dropped;
} clr_csv_examples;

clr_csv_examples *clr_csv_examples_new(clr_context *context, const clr_csv_layout *layout,
                                       const clr_data_access *access, clr_dataset *data);
/* Adds a file's. Its inputs are those of the first layout. */
void clr_read_csv_examples(clr_csv_examples *r, const clr_csv_layout *layout);

/* Steps of that, for the row in hand. `feature` is -1 for a column that is no input. The first sets `decimal`
 * to the mark that it read with. */
clr_csv_cell clr_read_csv_number(clr_csv_examples *r, int column, int feature, char *decimal);
void clr_read_csv_targets(clr_csv_examples *r);
/* After a file, whose examples start at `first`. Its row of totals would pass for one more of them. */
void clr_refuse_csv_totals(const clr_csv_examples *r, int first);
/* After all files. Listed labels must be among the `known` ones, if there are any. */
void clr_finish_csv_targets(const clr_csv_examples *r, const clr_csv_layout *layout, clr_names known,
                            clr_case_rule rule);

/* After the training file: leaves out identifiers and remarks, gives the other inputs their room, and notes
 * what was decided. No category has a place yet. */
clr_table_form *clr_form_of_table(const clr_csv_examples *r, const clr_value *settings);
/* The last step, which makes `table` the dataset's. Its inputs are those of `layout`, less any that were left
 * out. If it `learns`, the training rows' new categories take the places that are free, in order of time. */
void clr_encode_inputs(const clr_csv_examples *r, const clr_csv_layout *layout, clr_table_form *table,
                       bool learns);

/* All of the steps, as the source `csv` takes them. The settings need only separator, decimal and missing. */
void clr_read_new_table(clr_context *context, const clr_value *settings, clr_csv_source source,
                        bool has_labels, const clr_data_access *access, clr_dataset *data);

#endif
