/* `clrun new` and `clrun check`. */
#include "base/places.h"
#include "check/check.h"
#include "cli/command_line.h"
#include "options/scalar.h"

#include <string.h>

void clr_new_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    const char *family = line->flags[CLR_FLAG_MODEL] ? "model" : "strategy";
    const char *path = clr_write_new_module(session->context, session->registry, family, words.items[0]);
    printf("Wrote %s. To run it and to test it:\n"
           "  clrun EXPERIMENT.yaml --module %s %s=%.*s\n"
           "  clrun check %s\n"
           "The interface is in %s/clr/%s.h.\n",
           path, path, family, (int)strcspn(path, "."), path, path, clr_headers_folder(session->context),
           family);
}

/* The overrides for one of a file's two checks. Those of `strategy.buffer.select` are the selector's, and the
 * others of `strategy` are the strategy's. */
static clr_names overrides_for(clr_context *context, clr_names all, bool selector)
{
    clr_names own = {0};
    for (int i = 0; i < all.count; i++)
        if (strstr(all.items[i], "strategy") != all.items[i] ||
            (strstr(all.items[i], "strategy.buffer.select.") == all.items[i]) == selector)
            clr_names_add(context, &own, all.items[i]);
    return own;
}

void clr_check_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    (void)line;
    clr_context *context = session->context;
    const clr_value *subject = clr_value_text(context, words.items[0], (clr_origin){"check", 0});
    clr_module module = {0};
    if (strpbrk(subject->text, "./"))
        module = clr_load_module(&session->modules, subject);
    const clr_family *strategies = clr_registry_family(session->registry, "strategy"),
                     *selectors = clr_registry_family(session->registry, "selector");
    if (!module.path && !clr_family_find(strategies, subject->text))
        module.selector = clr_family_find(selectors, subject->text);
    if (!module.path && !module.selector)
        module.strategy = clr_resolve_name(context, strategies, subject, "");
    clr_names overrides = {0};
    if (module.model) {
        printf("The model %s is used throughout.\n", module.model->name);
        clr_names_add(context, &overrides, clr_format(context, "model=%s", module.model->name));
        module.strategy = module.strategy ? module.strategy : clr_built_in_named(strategies, "naive");
    }
    for (int i = 1; i < words.count; i++)
        clr_names_add(context, &overrides, words.items[i]);
    int failures = 0;
    if (module.strategy) {
        const char *yaml = clr_format(context, "{<<: %s, name: %s}",
                                      clr_tiny_strategy(context, (const clr_strategy *)module.strategy),
                                      clr_name_of(context, strategies, module.strategy));
        failures += clr_check_strategy(context, session->registry, yaml,
                                       module.selector ? overrides_for(context, overrides, false) : overrides,
                                       stdout);
        overrides = overrides_for(context, overrides, true);
    }
    if (module.selector) {
        printf("The selector %s is tried in replay's buffer.\n", module.selector->name);
        const char *yaml =
            clr_format(context, "{name: " CLR_BUILT_IN_MARK "replay, buffer: {size: 24, select: %s}}",
                       clr_name_of(context, selectors, module.selector));
        failures += clr_check_strategy(context, session->registry, yaml, overrides, stdout);
    }
    printf(failures ? "%d failed.\n" : "All passed.\n", failures);
    session->any_failed = failures > 0;
}
