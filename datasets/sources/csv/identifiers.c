/* Columns whose names say that they identify rows, people or things. Where rows are sorted or grouped by
 * class, such numbers give the class away. */
#include "sources/csv/layout.h"
#include "words.h"

#include <ctype.h>
#include <string.h>

/* Each word has a space on both sides. */
static const char identifiers[] = " id ids uuid guid uid identifier rowid ";
static const char only_alone[] = " pk slno srno pid mrn ssn rownum rowname rownames patient subject "
                                 "participant customer client user respondent ";
static const char after_a_thing[] = " number num no nr nbr idx index key code ";
static const char things[] =
    " patient subject participant person customer client user member employee student respondent passenger "
    "account "
    "order invoice transaction ticket record row line case sample specimen observation instance example "
    "entry item "
    "product image file session device serial sequence seq sl sr primary foreign unique ";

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

static bool name_an_identifier(clr_names words, const char *name)
{
    const char *first = words.items[0], *last = words.items[words.count - 1];
    if (is_word_of(identifiers, last) || is_word_of(identifiers, first) || is_joined_identifier(last))
        return true;
    if (words.count > 1)
        return is_word_of(after_a_thing, last) && is_word_of(things, words.items[words.count - 2]);
    return !strpbrk(name, "0123456789") &&
           (is_word_of(only_alone, last) || is_word_of(" index idx key ", last));
}

bool clr_is_identifier_name(clr_context *context, const char *name)
{
    if (strncmp(name, "Unnamed: ", 9) == 0 || strncmp(name, "__index_level_", 14) == 0 ||
        strcmp(name, "#") == 0)
        return true;
    clr_context *scope = clr_context_child(context);
    clr_names words = words_of(scope, name);
    bool identifies = words.count > 0 && name_an_identifier(words, name);
    clr_context_free(scope);
    return identifies;
}
