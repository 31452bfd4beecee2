/* Comparing users' words as they read, whatever their letter case or their Unicode form. */
#ifndef CLR_DATASETS_WORDS_H
#define CLR_DATASETS_WORDS_H

#include "options/names.h"

bool clr_is_utf8(const char *text);
/* These also make no-break spaces plain. They give `text` itself if there is nothing to change, or if it is
 * not UTF-8. */
const char *clr_composed(clr_context *context, const char *text);
/* Composed, and with its letter case folded. */
const char *clr_folded(clr_context *context, const char *text);
/* Folded, with no accents, and with plain digits and spaces. */
const char *clr_plain_letters(clr_context *context, const char *text);
/* The index of `wanted` among composed names: of the same one, or else of the first that folds alike; or -1.
 */
int clr_find_name(clr_context *context, clr_names names, const char *wanted);
/* `list` has a space on both sides of each word. */
bool clr_is_among(const char *list, const char *word, size_t length);

#endif
