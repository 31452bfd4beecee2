/* Finding sites, and asking for the `site` hook at them. */
#include "learner.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum { MOST_SUGGESTED = 12, MOST_PATTERNS = 10000, LONGEST_WORD = 1024 };

struct clr_found_sites {
    const char *pattern;
    clr_sites sites;
    const struct clr_found_sites *next;
    int count; /* of this and those after it */
};

/* Moves the pattern's first name into `word`, which is cut short. Says whether there was one. */
static bool take_word(const char **pattern, char word[LONGEST_WORD])
{
    *pattern += strspn(*pattern, " ,");
    size_t length = strcspn(*pattern, " ,");
    snprintf(word, LONGEST_WORD, "%.*s", (int)CLR_MIN(length, LONGEST_WORD - 1), *pattern);
    *pattern += length;
    return length > 0;
}

bool clr_name_matches(const char *pattern, const char *name)
{
    for (char word[LONGEST_WORD]; take_word(&pattern, word);)
        if (fnmatch(word, name, 0) == 0)
            return true;
    return false;
}

const char *clr_match_names(clr_context *context, const char *pattern, clr_named_items items, bool *matches)
{
    const char *rest = pattern;
    bool any = false;
    for (char word[LONGEST_WORD]; take_word(&rest, word);) {
        bool found = false;
        for (int i = 0; i < items.count; i++)
            if (fnmatch(word, items.name(items.owner, i), 0) == 0)
                any = found = matches[i] = true;
        if (!found && !strpbrk(word, "*?["))
            return clr_format(context, "%s", word);
    }
    return any ? NULL : pattern;
}

void clr_refuse_pattern(clr_context *context, const char *function, const char *noun, const char *pattern,
                        clr_names names)
{
    int all = names.count;
    names.count = CLR_MIN(all, MOST_SUGGESTED);
    clr_fail(context, CLR_FAILED, "%s: no %s matches '%s'. This network has %s%s; --dry-run=sites lists them",
             function, noun, pattern, clr_names_join(context, names, ", "),
             all > names.count ? clr_format(context, " and %d more", all - names.count) : "");
}

static const char *site_name(const void *structure, int index)
{
    return ((const clr_structure *)structure)->sites[index]->name;
}

static clr_sites matching(clr_context *context, const clr_structure *structure, const char *pattern)
{
    bool *matches = CLR_NEW(context, bool, structure->site_count);
    const char *stray = clr_match_names(
        context, pattern, (clr_named_items){structure, structure->site_count, site_name}, matches);
    if (stray) {
        clr_names names = {0};
        for (int i = 0; i < structure->site_count; i++)
            clr_names_add(context, &names, structure->sites[i]->name);
        clr_refuse_pattern(context, "clr_find_sites", "site", stray, names);
    }
    const clr_site **items = NULL;
    int count = 0, capacity = 0;
    for (int i = 0; i < structure->site_count; i++) {
        if (!matches[i])
            continue;
        CLR_RESERVE(context, items, capacity, count + 1);
        items[count++] = structure->sites[i];
    }
    clr_free(matches);
    return (clr_sites){count, items};
}

clr_sites clr_find_sites(clr_task *task, const char *pattern)
{
    clr_learner *learner = task->learner;
    clr_context *context = learner->engine->context;
    pattern = pattern ? pattern : "";
    const struct clr_found_sites *earlier = learner->found_sites;
    for (const struct clr_found_sites *found = earlier; found; found = found->next)
        if (strcmp(found->pattern, pattern) == 0)
            return found->sites;
    if (earlier && earlier->count == MOST_PATTERNS)
        clr_fail(context, CLR_FAILED, "clr_find_sites: a run asks for at most %d patterns", MOST_PATTERNS);
    struct clr_found_sites *found = CLR_NEW(context, struct clr_found_sites, 1);
    *found = (struct clr_found_sites){clr_format(context, "%s", pattern),
                                      matching(context, &learner->network->structure, pattern), earlier,
                                      earlier ? earlier->count + 1 : 1};
    learner->found_sites = found;
    return found->sites;
}

void clr_require_sites(const clr_learner *learner, clr_sites sites)
{
    const clr_structure *structure = &learner->network->structure;
    for (int i = 0; i < sites.count; i++) {
        const clr_site *site = sites.items ? sites.items[i] : NULL;
        if (!site || site->index < 0 || site->index >= structure->site_count ||
            structure->sites[site->index] != site)
            clr_fail(learner->engine->context, CLR_FAILED,
                     "a site is %s; take it from clr_find_sites or from a clr_layer that has it",
                     site ? "a copy" : "NULL");
    }
}

void clr_hook_sites(clr_task *task, clr_sites sites)
{
    clr_learner *learner = task->learner;
    clr_context *context = learner->engine->context;
    clr_stack_entry *entry = learner->starting;
    if (!entry)
        clr_fail(context, CLR_FAILED, "clr_hook_sites works only in the hooks `extend` and `setup`");
    if (!entry->hooks->site)
        clr_fail(context, CLR_FAILED, "clr_hook_sites: CLR_STRATEGY names no .site hook to call");
    clr_require_sites(learner, sites);
    const clr_structure *structure = &learner->network->structure;
    if (!learner->hooked_sites.sites) {
        unsigned char *flags =
            CLR_NEW(context, unsigned char, structure->site_count + structure->block_count);
        learner->hooked_sites = (clr_site_flags){flags, flags + structure->site_count};
    }
    if (!entry->hooked)
        entry->hooked = CLR_NEW(context, bool, structure->site_count);
    for (int i = 0; i < sites.count; i++) {
        entry->hooked[sites.items[i]->index] = true;
        learner->derives_weights |= sites.items[i]->rows == 0;
    }
    clr_flag_sites(structure, learner->hooked_sites, sites,
                   CLR_HOOKED | (entry->hooks->site_is_pure ? 0 : CLR_HOOKED_ONCE));
}
