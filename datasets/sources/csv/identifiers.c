/* Columns that identify rows, people or things, by their names and first values. Where rows are sorted or
 * grouped by class, such numbers give the class away. */
#include "sources/csv/layout.h"
#include "words.h"

#include <ctype.h>
#include <string.h>

/* Each word has a space on both sides. */
static const char identifiers[] = " id ids uuid guid uid identifier rowid ";
static const char only_alone[] = " index idx key pk slno srno pid mrn ssn rownum rowname rownames patient "
                                 "subject subj participant customer client user respondent barcode sku "
                                 "accession usubjid ";
static const char after_a_thing[] = " number num no nr nbr idx index key code ";
static const char things[] =
    " patient pat subject subj participant person customer cust client user member employee emp student "
    "respondent passenger account acct order invoice transaction ticket policy loan claim card encounter "
    "record row line case sample specimen observation instance example entry item object product image file "
    "study session device serial sequence seq sl sr primary foreign unique ";
static const char of_measures[] = " has is count total length ";

static bool is_word_of(const char *list, const char *word)
{
    return clr_is_among(list, word, strlen(word));
}

/* In lower case. They end at punctuation and digits, and where a capital starts one, as in PatientID. */
static clr_names words_of(clr_context *context, const char *name)
{
    char *spaced = clr_alloc(context, 4 * strlen(name) + 1, 1), *end = spaced;
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        if (at > (const unsigned char *)name && isupper(*at) &&
            (islower(at[-1]) || (islower(at[1]) && at[1] != 's')))
            *end++ = ' ';
        if (*at == '#')
            end = stpcpy(end, " no ");
        else
            *end++ = (char)(isalpha(*at) || *at > 127 ? tolower(*at) : ' ');
    }
    return clr_names_split(context, spaced, " ");
}

/* As patientid and ROWNUMBER are written. */
static bool is_joined_identifier(const char *word)
{
    for (size_t cut = 3; cut < CLR_MIN(strlen(word), 16); cut++)
        if (clr_is_among(things, word, cut) &&
            (is_word_of(identifiers, word + cut) || is_word_of(after_a_thing, word + cut)))
            return true;
    return false;
}

/* What a column's values must be like, for its name to make it an identifier. */
typedef enum { NEVER, IF_DISTINCT, IF_WHOLE, ALWAYS } condition;

static condition condition_of(clr_names words, const char *name)
{
    const char *first = words.items[0], *last = words.items[words.count - 1];
    if (is_word_of(of_measures, first) || is_word_of(of_measures, last))
        return NEVER;
    if (is_word_of(identifiers, last) && is_word_of(things, first))
        return ALWAYS;
    if (is_word_of(identifiers, last) || is_word_of(identifiers, first) || is_joined_identifier(last))
        return IF_WHOLE;
    for (int i = words.count - 1; i > 0 && is_word_of(after_a_thing, words.items[i]); i--)
        if (is_word_of(things, words.items[i - 1]))
            return IF_WHOLE;
    if (strcmp(name, "level_0") == 0) /* a second reset_index() of pandas */
        return IF_DISTINCT;
    if (words.count > 1 || strpbrk(name, "0123456789"))
        return NEVER;
    if (is_word_of(only_alone, last))
        return IF_WHOLE;
    return is_word_of(things, last) || is_word_of(after_a_thing, last) ? IF_DISTINCT : NEVER;
}

static const char *cell_at(const clr_csv_layout *layout, int row, int column)
{
    return column < layout->sample[row].count ? layout->sample[row].cells[column] : "";
}

/* 1.234 may be a whole number, unless commas separate the cells. */
static bool has_fractions(const clr_csv_layout *layout, int column)
{
    for (int row = 0; row < layout->sample_count; row++) {
        clr_csv_cell cell = clr_read_cell(cell_at(layout, row, column), layout->decimal);
        bool is_clear = !cell.could_be_thousands || (cell.mark == '.' && layout->separator == ',');
        if (is_clear && cell.value > floorf(cell.value))
            return true;
    }
    return false;
}

static bool has_repeats(const clr_csv_layout *layout, int column)
{
    for (int row = 0; row < layout->sample_count; row++)
        for (int earlier = 0; earlier < row; earlier++)
            if (strcmp(cell_at(layout, row, column), cell_at(layout, earlier, column)) == 0)
                return true;
    return false;
}

/* As pandas and R write the rows' names. */
static bool is_index(const clr_csv_layout *layout, int column)
{
    enum { MOST_LEVELS = 16 };
    const char *name = layout->names[column];
    bool leads = column < MOST_LEVELS;
    for (int c = column; leads && c >= 0; c--)
        leads = !*layout->names[c];
    return leads || strncmp(name, "Unnamed: ", 9) == 0 || strncmp(name, "__index_level_", 14) == 0 ||
           strcmp(name, "...1") == 0 || strcmp(name, "#") == 0;
}

bool clr_is_identifier(clr_context *context, const clr_csv_layout *layout, int column)
{
    if (!layout->names)
        return false;
    if (is_index(layout, column))
        return true;
    clr_context *scope = clr_context_child(context);
    clr_names words = words_of(scope, layout->names[column]);
    condition needed = words.count > 0 ? condition_of(words, layout->names[column]) : NEVER;
    clr_context_free(scope);
    if (needed == NEVER || needed == ALWAYS)
        return needed == ALWAYS;
    return !has_fractions(layout, column) && (needed == IF_WHOLE || !has_repeats(layout, column));
}
