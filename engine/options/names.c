#include "options/names.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_COMPARED = 64, MOST_TYPOS = 3, SHORT_WORD = 3, MOST_BESIDE_A_GUESS = 24, MOST_LISTED = 80 };

#define BETWEEN_WORDS "_-. "

void clr_names_add(clr_context *context, clr_names *names, const char *name)
{
    CLR_RESERVE(context, names->items, names->capacity, names->count + 1);
    names->items[names->count++] = name;
}

clr_names clr_names_split(clr_context *context, const char *text, const char *separators)
{
    clr_names names = {0};
    char *rest = NULL;
    for (char *piece = strtok_r(clr_format(context, "%s", text), separators, &rest); piece;
         piece = strtok_r(NULL, separators, &rest))
        clr_names_add(context, &names, piece);
    return names;
}

int clr_names_find(clr_names names, const char *name)
{
    for (int i = 0; i < names.count; i++)
        if (strcasecmp(names.items[i], name) == 0)
            return i;
    return -1;
}

int clr_names_prefer_exact(clr_names names, const char *name)
{
    for (int i = 0; i < names.count; i++)
        if (strcmp(names.items[i], name) == 0)
            return i;
    return clr_names_find(names, name);
}

bool clr_names_have_exact(clr_names names, const char *name)
{
    int found = clr_names_prefer_exact(names, name);
    return found >= 0 && strcmp(names.items[found], name) == 0;
}

bool clr_ends_with(const char *text, const char *ending)
{
    return text && strlen(text) >= strlen(ending) &&
           strcasecmp(text + strlen(text) - strlen(ending), ending) == 0;
}

const char *clr_lower_case(clr_context *context, const char *text)
{
    char *lower = clr_format(context, "%s", text);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return lower;
}

const char *clr_names_join(clr_context *context, clr_names names, const char *separator)
{
    size_t size = 1;
    for (int i = 0; i < names.count; i++)
        size += strlen(names.items[i]) + strlen(separator);
    char *text = clr_alloc(context, size, 1);
    char *end = text;
    for (int i = 0; i < names.count; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), names.items[i]);
    return text;
}

typedef struct {
    char letters[LONGEST_COMPARED];
    int count;
} spelling;

/* In lower case, and without what separates words. */
static spelling spelling_of(const char *text)
{
    spelling s = {0};
    for (; *text && s.count < LONGEST_COMPARED; text++)
        if (!strchr(BETWEEN_WORDS, *text))
            s.letters[s.count++] = (char)tolower((unsigned char)*text);
    return s;
}

/* Letters that are added, left out, changed, or swapped with a neighbour. */
static int count_typos(const spelling *a, const spelling *b)
{
    unsigned char typos[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1] = {{0}};
    const char *x = a->letters, *y = b->letters;
    for (int i = 0; i <= a->count; i++) {
        for (int j = 0; j <= b->count; j++) {
            int fewest = i + j;
            if (i > 0 && j > 0)
                fewest = CLR_MIN(1 + CLR_MIN(typos[i - 1][j], typos[i][j - 1]),
                                 typos[i - 1][j - 1] + (x[i - 1] != y[j - 1]));
            if (i > 1 && j > 1 && x[i - 1] == y[j - 2] && x[i - 2] == y[j - 1])
                fewest = CLR_MIN(fewest, typos[i - 2][j - 2] + 1);
            typos[i][j] = (unsigned char)fewest;
        }
    }
    return typos[a->count][b->count];
}

/* As `lr` is for `learning_rate`. */
static bool is_initials_of(const char *name, const char *words)
{
    for (const char *at = words; *at; at++)
        if ((at == words || at[-1] == '_') && tolower((unsigned char)*at) != *name++)
            return false;
    return !*name && strchr(words, '_');
}

/* As `batch` is of `batch_size`. */
static bool is_word_of(const char *word, const char *text)
{
    size_t length = strlen(word);
    for (const char *at = text; length > 1 && *at; at++)
        if ((at == text || strchr(BETWEEN_WORDS, at[-1])) && strncasecmp(at, word, length) == 0 &&
            strchr(BETWEEN_WORDS, at[length]))
            return true;
    return false;
}

/* INT_MAX unless it is a near miss. About one letter in four may be mistyped. */
static int remoteness(const char *wrong, const char *name)
{
    spelling a = spelling_of(wrong), b = spelling_of(name);
    int typos = count_typos(&a, &b);
    bool is_swapped_pair =
        a.count == 2 && b.count == 2 && a.letters[0] == b.letters[1] && a.letters[1] == b.letters[0];
    int longer = CLR_MAX(a.count, b.count);
    bool is_mistyped = a.count > 0 && (typos <= CLR_MIN((longer + 1) / 4, MOST_TYPOS) || is_swapped_pair);
    if (is_mistyped && (longer > SHORT_WORD || typos == 0))
        return typos;
    if (is_initials_of(name, wrong))
        return MOST_TYPOS + 1;
    bool is_cut_short =
        a.count >= SHORT_WORD && a.count < b.count && memcmp(a.letters, b.letters, (size_t)a.count) == 0;
    if (is_cut_short || is_word_of(name, wrong) || is_word_of(wrong, name))
        return MOST_TYPOS + typos;
    return is_mistyped ? INT_MAX - 1 : INT_MAX; /* short words are often alike by chance */
}

const char *clr_near_miss(clr_names names, const char *wrong)
{
    const char *nearest = NULL;
    for (int i = 0, least = INT_MAX; i < names.count; i++) {
        int distance = remoteness(wrong, names.items[i]);
        if (distance < least) {
            least = distance;
            nearest = names.items[i];
        }
    }
    return nearest;
}

const char *clr_names_advice(clr_context *context, clr_names names, const char *wrong)
{
    if (names.count == 0)
        return "there are none to choose from";
    const char *guess = clr_near_miss(names, wrong);
    if (guess && names.count > MOST_BESIDE_A_GUESS)
        return clr_format(context, "did you mean '%s'?", guess);
    const char *valid = clr_names_join(
        context, (clr_names){.items = names.items, .count = CLR_MIN(names.count, MOST_LISTED)}, ", ");
    if (names.count > MOST_LISTED)
        return clr_format(context, "valid: %s and %d more", valid, names.count - MOST_LISTED);
    return guess ? clr_format(context, "did you mean '%s'? (valid: %s)", guess, valid)
                 : clr_format(context, "valid: %s", valid);
}

/* That of the longest known name with which `list` starts, or else up to the first comma. */
static size_t length_of_first(const char *list, clr_names known)
{
    size_t longest = 0;
    for (int i = 0; i < known.count; i++) {
        size_t length = strlen(known.items[i]);
        if (length > longest && strncasecmp(list, known.items[i], length) == 0 && strchr(",", list[length]))
            longest = length;
    }
    return longest ? longest : strcspn(list, ",");
}

clr_names clr_names_listed(clr_context *context, clr_names lists, clr_names known)
{
    clr_names items = {0};
    for (int i = 0; i < lists.count; i++) {
        const char *rest = lists.items[i];
        do {
            rest += clr_names_find(known, rest) >= 0 ? 0 : strspn(rest, " ,");
            size_t length = length_of_first(rest, known);
            clr_names_add(context, &items, clr_format(context, "%.*s", (int)length, rest));
            rest += length + (rest[length] == ',');
        } while (rest[strspn(rest, " ,")]);
    }
    return items;
}
