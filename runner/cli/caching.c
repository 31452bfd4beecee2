/* `clrun cache`. */
#include "cli/command_line.h"
#include "host/caches.h"
#include "models/hub_cache.h"

#include <string.h>

static const char *const contents[CLR_CACHES] = {[CLR_FEATURE_CACHE] = "frozen networks' outputs",
                                                 [CLR_IMAGE_CACHE] = "decoded image folders",
                                                 [CLR_MODULE_CACHE] = "compiled modules",
                                                 [CLR_DEBUGGING_CACHE] = "the runs of --break"};

static void print_row(clr_context *context, clr_printer *printer, const char *name, clr_disk_use use,
                      const char *holds, const char *place)
{
    clr_print_text(printer, name);
    clr_print_figure(printer, use.files ? clr_size_text(context, use.bytes) : "empty");
    clr_print_text(printer, holds);
    clr_print_text(printer, place);
}

/* The data folder may be any folder of the user's, so only the folders that are named like datasets count. */
static clr_disk_use datasets_use(const clr_session *session, const char *folder)
{
    clr_context *context = session->context;
    clr_names names = clr_family_names(context, clr_registry_family(session->registry, "dataset"));
    clr_disk_use all = {0};
    for (int i = 0; i < names.count; i++) {
        clr_disk_use use = clr_folder_use(context, clr_format(context, "%s/%s", folder, names.items[i]));
        all = (clr_disk_use){all.bytes + use.bytes, all.files + use.files};
    }
    return all;
}

static void show_caches(clr_session *session)
{
    static const char *const header[] = {"cache", "size", "holds", "place"};
    clr_context *context = session->context;
    const char *data = clr_session_access(session)->folder, *hub = clr_hub_cache_folder(context);
    clr_printer *printer = clr_printer_new(context, stdout, CLR_AS_TEXT, CLR_COUNT(header));
    for (int i = 0; i < CLR_COUNT(header); i++)
        clr_print_text(printer, header[i]);
    for (clr_cache_kind kind = 0; kind < CLR_CACHES; kind++)
        print_row(context, printer, clr_cache_name(kind), clr_cache_use(context, kind), contents[kind],
                  clr_cache_place(context, kind));
    print_row(context, printer, "datasets", datasets_use(session, data), "downloads, or your copies", data);
    print_row(context, printer, "huggingface", clr_folder_use(context, hub), "all programs' downloads", hub);
    clr_printer_end(printer);
    puts("`clrun cache clean` empties all but the last two, which clrun may not be able to get again.");
}

static const char *amount(clr_context *context, clr_disk_use use)
{
    return clr_format(context, "%s in %d file%s", clr_size_text(context, use.bytes), use.files,
                      use.files == 1 ? "" : "s");
}

static void clean_caches(clr_session *session, clr_names wanted)
{
    clr_context *context = session->context;
    clr_names names = {0};
    for (clr_cache_kind kind = 0; kind < CLR_CACHES; kind++)
        clr_names_add(context, &names, clr_cache_name(kind));
    for (int i = 0; i < wanted.count; i++)
        if (clr_names_find(names, wanted.items[i]) < 0)
            clr_fail(context, CLR_BAD_INPUT, "cache clean: '%s' is not a cache that clrun can make again; %s",
                     wanted.items[i], clr_names_advice(context, names, wanted.items[i]));
    for (clr_cache_kind kind = 0; kind < CLR_CACHES; kind++) {
        if (wanted.count > 0 && clr_names_find(wanted, names.items[kind]) < 0)
            continue;
        clr_cleaning done = clr_clean_cache(context, kind);
        printf("%s: removed %s", names.items[kind],
               done.removed.files ? amount(context, done.removed) : "nothing");
        if (done.in_use.files)
            printf("; left %s, which a running command is using", amount(context, done.in_use));
        putchar('\n');
        if (done.error)
            clr_progress_warn(&session->progress, done.error);
        session->any_failed |= done.error != NULL;
    }
}

void clr_cache_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    if (words.count == 0)
        show_caches(session);
    else if (strcmp(words.items[0], "clean") == 0)
        clean_caches(session, (clr_names){.items = words.items + 1, .count = words.count - 1});
    else
        clr_refuse_usage(session->context, line);
}
