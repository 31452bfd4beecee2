#include "sources/label_table.h"

#include "dataset.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *text;
    int id;
} entry;

static int by_text(const void *a, const void *b)
{
    return strcmp(((const entry *)a)->text, ((const entry *)b)->text);
}

static void leave(void *owned_by_the_context)
{
    (void)owned_by_the_context;
}

static void destroy(void *resource)
{
    tdestroy(((clr_label_table *)resource)->tree, leave);
}

clr_label_table *clr_label_table_new(clr_context *context)
{
    clr_label_table *table = clr_alloc_resource(context, sizeof *table, destroy);
    table->context = context;
    return table;
}

static const char *fault_of(const clr_label_table *table, const char *text)
{
    if (!*text)
        return "is empty";
    if (strlen(text) > CLR_LONGEST_LABEL)
        return clr_format(table->context, "is longer than %d bytes, the limit", CLR_LONGEST_LABEL);
    if (mbstowcs(NULL, text, 0) == (size_t)-1)
        return "is not UTF-8 text; save it in that encoding";
    if (strpbrk(text, "\r\n"))
        return "holds a line break";
    if (table->texts.count == CLR_MOST_CLASSES)
        return clr_format(table->context, "is past the limit of %d different ones", CLR_MOST_CLASSES);
    return NULL;
}

int clr_label_id(clr_label_table *table, const char *text)
{
    entry *const *found = tfind(&(entry){text, 0}, &table->tree, by_text);
    if (found)
        return (*found)->id;
    if ((table->fault = fault_of(table, text)))
        return -1;
    entry *added = CLR_NEW(table->context, entry, 1);
    *added = (entry){clr_format(table->context, "%s", text), table->texts.count};
    clr_names_add(table->context, &table->texts, added->text);
    if (!tsearch(added, &table->tree, by_text))
        clr_fail(table->context, CLR_FAILED, "out of memory");
    return added->id;
}

/* Past 15 digits, different identifiers would round to one value. */
double clr_label_number(const char *text)
{
    char *end = NULL;
    double number = strtod(text, &end);
    return end == text || *end || text[strspn(text, "0123456789+-.eE")] || !(fabs(number) < 1e15) ? NAN
                                                                                                  : number;
}
