/* What a reading holds, and the steps of reading further data with one. */
#ifndef CLR_DATASETS_FURTHER_H
#define CLR_DATASETS_FURTHER_H

#include "reading.h"
#include "sources/images/image_file.h"
#include "table_form.h"

/* Learners store the numbers of these two. */
typedef enum { CLR_ANY_NUMBERS, CLR_UP_TO_ONE, CLR_UP_TO_255 } clr_value_range;
typedef enum { CLR_REFUSE_CASES, CLR_MERGE_CASES, CLR_KEEP_CASES } clr_case_rule;

/* By a dataset's option `letter_case`. */
clr_case_rule clr_case_rule_of(const clr_value *settings);

struct clr_reading {
    clr_input_form form; /* before any padding */
    int pad;
    clr_value_range range;       /* of floats, where they came from no table */
    const clr_table_form *table; /* or NULL */
    clr_names columns;           /* the names of its inputs */

    /* Arrays. */
    bool had_channels_first, was_reshaped;
    const char *inputs_key, *labels_key; /* that the user named, or "" */

    /* Images. */
    clr_image_fitting fitting;
    clr_background background;

    /* Labels. */
    clr_objective_kind objective;
    clr_names classes;               /* or targets */
    clr_names numbers, number_names; /* labels that stand for names, and those */
    clr_case_rule letter_case;
};

struct clr_further {
    const clr_reading *reading; /* may be NULL for a table */
    clr_further_data given;     /* with an `access` */
};

static inline bool clr_has_labels_apart(const clr_further_data *given)
{
    return given->labels.count > 0 || given->targets;
}

static inline bool clr_reads_labels(const clr_further_data *given)
{
    return (given->is_to_be_learnt || given->is_to_be_scored) && !clr_has_labels_apart(given);
}

/* For the failure to find any. */
static inline clr_status clr_lack_of_labels(const clr_further_data *given)
{
    return given->is_to_be_learnt ? CLR_BAD_INPUT : CLR_UNAVAILABLE;
}

/* Each gives what a source does, with the features of the reading's form and as bytes or floats. Labels are
 * read only if they are to be learnt or scored. The first chooses among the others, by the data. */
void clr_read_further_values(clr_context *context, const clr_further *further, clr_dataset *data);
void clr_read_further_table(clr_context *context, const clr_further *further, clr_dataset *data);
void clr_read_further_arrays(clr_context *context, const clr_further *further, clr_dataset *data);
void clr_read_further_images(clr_context *context, const clr_further *further, clr_dataset *data);

/* Fails unless rows of numbers, with no shape, can be the learner's examples. */
void clr_require_plain_rows(clr_context *context, const clr_further *further);
/* Fails unless examples with these `rank` sizes fit. Says whether their channels come first. */
bool clr_fit_shape(clr_context *context, const clr_further *further, const int64_t *sizes, int rank);
/* The file of labels for inputs in a file that holds none: the one that was given, or one beside it whose
 * name differs as x_new and y_new do; or NULL. */
const char *clr_labels_file(clr_context *context, const clr_further *further);

/* Numbers the labels that a source gave, or those that were given apart. */
void clr_index_further_labels(clr_context *context, const clr_further *further, clr_dataset *data);
/* Stores the values as the reading's form has them. `are_fractions` if their type was one for fractions. */
void clr_fit_values(clr_context *context, const clr_further *further, bool are_fractions, clr_dataset *data);

#endif
