/* `clrun list` and `clrun describe`, from the registry and the option tables. */
#include "cli/command_line.h"
#include "config/sections.h"
#include "options/scalar.h"
#include "stack.h"

#include <clr/buffer.h>

#include <ctype.h>
#include <string.h>
#include <strings.h>

static void list_family(clr_context *context, const clr_family *family, clr_table_format format,
                        const char *indent)
{
    clr_printer *printer = clr_printer_new(context, stdout, format, 2);
    if (format == CLR_AS_MARKDOWN) {
        clr_print_text(printer, "name");
        clr_print_text(printer, "summary");
    }
    for (const clr_component *const *member = family->members; *member; member++) {
        clr_print_text(printer, clr_format(context, "%s%s", indent, (*member)->name));
        clr_print_text(printer, (*member)->summary);
    }
    clr_printer_end(printer);
}

void clr_list_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    (void)line;
    clr_names plurals = {0};
    for (const clr_family *const *family = session->registry->families; *family; family++) {
        const char *plural = (*family)->plural;
        if (words.count == 0) {
            printf("%s%s\n", plurals.count ? "\n" : "", plural);
            list_family(session->context, *family, CLR_AS_TEXT, "  ");
        } else if (strcasecmp(words.items[0], plural) == 0 ||
                   strcasecmp(words.items[0], (*family)->name) == 0) {
            list_family(session->context, *family, CLR_AS_TEXT, "");
            return;
        }
        clr_names_add(session->context, &plurals, plural);
    }
    if (words.count > 0)
        clr_fail(session->context, CLR_BAD_INPUT, "list: unknown family '%s'; %s", words.items[0],
                 clr_names_advice(session->context, plurals, words.items[0]));
}

/* What `describe` says of the keys that make the experiment, and are not settings of its runs. */
static const clr_field *experiment_keys(void)
{
    static const clr_field keys[] = {
        {CLR_FIELD_TEXT, .name = "name", .default_text = "the file's",
         .help = "the experiment's name in the database"},
        {CLR_FIELD_TEXT, .name = "seeds", .default_text = "1",
         .help = "the number of seeds, counted from 0, or a list of seeds"},
        {CLR_FIELD_TEXT, .name = "modules", .default_text = "none",
         .help = "a list of .c or .so files with your own strategies, selectors or models"},
        {CLR_FIELD_TEXT, .name = "compare", .default_text = "none",
         .help = "the methods: for each label, the settings in which it differs, such as {replay: {strategy: "
                 "replay}}"},
        {CLR_FIELD_TEXT, .name = "grid", .default_text = "none",
         .help = "settings with values that are all run and reported, such as {strategy.buffer.size: [200, "
                 "500]}"},
        {CLR_FIELD_TEXT, .name = "tune", .default_text = "none",
         .help = "settings with candidate values, of which the best on validation data is used, such as "
                 "{optimizer.lr: [0.01, 0.1]}"},
        {.kind = CLR_FIELD_END},
    };
    return keys;
}

static const clr_field buffer_field = {CLR_FIELD_GROUP, .name = "buffer", .table = clr_buffer_options,
                                       .help = "The examples that a strategy keeps, set under "
                                               "`strategy.buffer`. A strategy may have other defaults"};

typedef struct {
    const clr_session *session;
    clr_table_format format;
    bool at_top; /* of an experiment file, whose groups are described apart */
    clr_printer *printer;
} description;

static const char *default_of(clr_context *context, const clr_field *field, const clr_value *preset)
{
    if (preset)
        return preset->text;
    if (!field->default_text)
        return field->inherits ? field->inherits : "required";
    /* In a table, <stdbool.h> has turned the words into digits. */
    if (field->kind == CLR_FIELD_FLAG && isdigit((unsigned char)*field->default_text))
        return *field->default_text == '0' ? "false" : "true";
    if (!clr_lists_numbers(field) || strcmp(field->default_text, "none") == 0)
        return field->default_text;
    return clr_format(context, "[%s]",
                      clr_names_join(context, clr_names_split(context, field->default_text, " "), ", "));
}

static const char *meaning_of(const description *d, const clr_field *field, const clr_value *allowed)
{
    clr_context *context = d->session->context;
    const char *values = allowed ? allowed->text : field->choices;
    if (field->family)
        values = clr_names_join(
            context, clr_family_names(context, clr_registry_family(d->session->registry, field->family)),
            "|");
    if (field->range)
        values = clr_range_in_words(context, field->range);
    return values ? clr_format(context, "%s (%s)", field->help, values) : field->help;
}

static const char *indent(const description *d)
{
    return d->format == CLR_AS_TEXT ? "  " : "";
}

/* An option, and the group that it is in, or NULL. */
typedef struct {
    const clr_field *field, *group;
} option;

static void describe_fields(const description *d, clr_table *table, const clr_field *group,
                            const char *prefix);

/* With those inside it. `prefix` starts each name. */
static void describe_field(const description *d, option o, const char *prefix)
{
    clr_context *context = d->session->context;
    const clr_field *field = o.field;
    const clr_value *presets = clr_parse_pairs(context, o.group ? o.group->preset : NULL, (clr_origin){0});
    const clr_value *allowed = clr_parse_pairs(context, o.group ? o.group->allowed : NULL, (clr_origin){0});
    const char *name = clr_format(context, "%s%s", prefix, field->name);
    clr_print_text(d->printer, name);
    clr_print_text(d->printer, field->kind == CLR_FIELD_GROUP
                                   ? ""
                                   : default_of(context, field, clr_value_get(presets, field->name)));
    clr_print_text(d->printer, meaning_of(d, field, clr_value_get(allowed, field->name)));
    if (field->table && !d->at_top)
        describe_fields(d, field->table, field, clr_format(context, "%s.", name));
}

static void describe_fields(const description *d, clr_table *table, const clr_field *group,
                            const char *prefix)
{
    for (const clr_field *field = table ? table() : NULL; field && field->kind != CLR_FIELD_END; field++)
        if (clr_is_option(field))
            describe_field(d, (option){field, group}, prefix);
}

static bool has_options(clr_table *table)
{
    for (const clr_field *field = table ? table() : NULL; field && field->kind != CLR_FIELD_END; field++)
        if (clr_is_option(field))
            return true;
    return false;
}

static void begin_options(description *d)
{
    d->printer = clr_printer_new(d->session->context, stdout, d->format, 3);
    clr_print_text(d->printer, clr_format(d->session->context, "%soption", indent(d)));
    clr_print_text(d->printer, "default");
    clr_print_text(d->printer, "meaning");
}

static void describe_options(description d, clr_table *own, clr_table *common)
{
    if (!has_options(own) && !has_options(common))
        return;
    putchar('\n');
    begin_options(&d);
    describe_fields(&d, own, NULL, indent(&d));
    describe_fields(&d, common, NULL, indent(&d));
    clr_printer_end(d.printer);
}

static void print_heading(description d, int level, const char *title)
{
    if (d.format == CLR_AS_MARKDOWN)
        printf("\n%.*s %s\n\n", level, "###", title);
    else
        printf("\n%s%s", title, level == 3 ? ": " : "\n\n");
}

static void print_summary(description d, const clr_component *component)
{
    printf("%s.\n", component->summary);
    if (component->paper)
        printf("%sSource: %s\n", d.format == CLR_AS_MARKDOWN ? "\n" : "", component->paper);
}

static void describe_family(description d, const clr_family *family)
{
    print_heading(d, 2, family->plural);
    printf("Written `NAME` or `{name: NAME, OPTION: VALUE}`.%s\n", family->common ? " All take:" : "");
    describe_options(d, family->common, NULL);
    for (const clr_component *const *member = family->members; *member; member++) {
        print_heading(d, 3, (*member)->name);
        print_summary(d, *member);
        describe_options(d, (*member)->table, NULL);
    }
}

static void describe_section(description d, const clr_field *section)
{
    print_heading(d, 3, section->name);
    printf("%s.\n", section->help);
    describe_options(d, section->table, NULL);
}

static void describe_all(description d)
{
    if (d.format == CLR_AS_MARKDOWN)
        puts("# Options\n\nThis page is the output of `clrun describe --format markdown`.");
    print_heading(d, 2, "settings");
    puts("The keys of an experiment file.");
    describe_options((description){d.session, d.format, .at_top = true}, experiment_keys, clr_run_options);
    for (const clr_field *section = clr_run_options(); section->kind != CLR_FIELD_END; section++)
        if (section->table)
            describe_section(d, section);
    describe_section(d, &buffer_field);
    for (const clr_family *const *family = d.session->registry->families; *family; family++)
        describe_family(d, *family);
}

/* One name may stand for several, as for a file's strategy and its selector. Says whether there is any. */
static bool describe_components(description d, const char *name)
{
    bool found = false;
    for (const clr_family *const *family = d.session->registry->families; *family; family++) {
        const clr_component *component = clr_family_find(*family, name);
        if (!component)
            continue;
        printf("%s%s (%s): ", found ? "\n" : "", component->name, component->family);
        print_summary(d, component);
        if (!has_options(component->table) && !has_options((*family)->common))
            puts("It has no options.");
        describe_options(d, component->table, (*family)->common);
        found = true;
    }
    return found;
}

static bool describe_named_family(description d, const char *name)
{
    for (const clr_family *const *at = d.session->registry->families; *at; at++) {
        const clr_family *family = *at;
        if (strcasecmp(name, family->name) != 0 && strcasecmp(name, family->plural) != 0)
            continue;
        printf("%s: written `NAME` or `{name: NAME, OPTION: VALUE}`. `clrun describe NAME` gives each one's "
               "options.\n\n",
               family->name);
        list_family(d.session->context, family, d.format, indent(&d));
        if (has_options(family->common))
            puts("\nAll take:");
        describe_options(d, family->common, NULL);
        return true;
    }
    return false;
}

/* Every option under its dotted path, which starts with a key of the file or with a component's name. */
typedef struct {
    clr_context *context;
    clr_names paths;
    option *options;
    int capacity;
} option_index;

static void index_table(option_index *index, clr_table *table, const clr_field *group, const char *prefix);

static void index_option(option_index *index, option o, const char *prefix)
{
    const char *path = clr_format(index->context, "%s%s%s", prefix, *prefix ? "." : "", o.field->name);
    CLR_RESERVE(index->context, index->options, index->capacity, index->paths.count + 1);
    index->options[index->paths.count] = o;
    clr_names_add(index->context, &index->paths, path);
    index_table(index, o.field->table, o.field, path);
}

static void index_table(option_index *index, clr_table *table, const clr_field *group, const char *prefix)
{
    for (const clr_field *field = table ? table() : NULL; field && field->kind != CLR_FIELD_END; field++)
        if (clr_is_option(field))
            index_option(index, (option){field, group}, prefix);
}

static const char *last_part(const char *path)
{
    return strrchr(path, '.') ? strrchr(path, '.') + 1 : path;
}

static void begin_row(description *d)
{
    if (!d->printer)
        begin_options(d);
}

/* The options whose paths end with `name`, but for those inside a group unless `nested`. */
static void describe_indexed(description *d, const option_index *index, const char *name, bool nested)
{
    clr_context *context = index->context;
    const char *ending = clr_format(context, ".%s", name);
    int exact = clr_names_find(index->paths, name);
    for (int i = 0; i < index->paths.count; i++) {
        const char *path = index->paths.items[i];
        if ((exact >= 0 ? i != exact : !clr_ends_with(path, ending)) || (index->options[i].group && !nested))
            continue;
        begin_row(d);
        describe_field(d, index->options[i],
                       clr_format(context, "%s%.*s", indent(d), (int)(last_part(path) - path), path));
    }
}

/* The members' options called `name`, after a row such as optimizer.lr if all of them have one. */
static void describe_in_family(description *d, const clr_family *family, const char *name, bool nested)
{
    clr_context *context = d->session->context;
    option_index index = {.context = context};
    bool is_in_all = true;
    for (const clr_component *const *member = family->members; *member; member++) {
        index_table(&index, (*member)->table, NULL, (*member)->name);
        is_in_all &= clr_names_find(index.paths, clr_format(context, "%s.%s", (*member)->name, name)) >= 0;
    }
    if (is_in_all) {
        begin_row(d);
        clr_print_text(d->printer, clr_format(context, "%s%s.%s", indent(d), family->name, name));
        clr_print_text(d->printer, "");
        clr_print_text(
            d->printer,
            clr_format(context, "sets it for whichever %s is used, as the next rows say", family->name));
    }
    describe_indexed(d, &index, name, nested);
}

static bool describe_named_section(description d, const char *name)
{
    const clr_field *found =
        strcasecmp(name, "buffer") == 0 || strcasecmp(name, "strategy.buffer") == 0 ? &buffer_field : NULL;
    for (const clr_field *section = clr_run_options(); section->kind != CLR_FIELD_END; section++)
        found = section->table && strcasecmp(section->name, name) == 0 ? section : found;
    if (found) {
        printf("%s: %s.\n", found->name, found->help);
        describe_options(d, found->table, NULL);
    }
    return found;
}

/* The options that every experiment has come first, and those of single strategies last. */
static void describe_one(description d, const char *name)
{
    clr_context *context = d.session->context;
    if (describe_components(d, name) || describe_named_family(d, name) || describe_named_section(d, name))
        return;
    option_index shared = {.context = context};
    clr_names known = {0};
    index_table(&shared, experiment_keys, NULL, "");
    index_table(&shared, clr_run_options, NULL, "");
    index_option(&shared, (option){&buffer_field, NULL}, "strategy");
    const char *dot = strchr(name, '.'), *first = clr_format(context, "%.*s", (int)strcspn(name, "."), name);
    const clr_family *named = NULL; /* as in optimizer.lr */
    for (const clr_family *const *family = d.session->registry->families; *family; family++)
        named = dot && strcasecmp(first, (*family)->name) == 0 ? *family : named;
    for (const clr_family *const *family = d.session->registry->families; *family; family++) {
        clr_names_add(context, &known, (*family)->name);
        index_table(&shared, (*family)->common, NULL, (*family)->name);
        for (const clr_component *const *member = (*family)->members; *member; member++)
            clr_names_add(context, &known, (*member)->name);
    }
    describe_indexed(&d, &shared, name, true);
    bool nested = !d.printer; /* or each strategy's buffer would repeat strategy.buffer */
    const clr_family *strategies = clr_registry_family(d.session->registry, "strategy");
    if (clr_names_find(shared.paths, name) < 0) {
        for (const clr_family *const *family = d.session->registry->families; *family; family++)
            if (named ? *family == named : *family != strategies)
                describe_in_family(&d, *family, named ? dot + 1 : name, nested);
        if (!named)
            describe_in_family(&d, strategies, name, nested);
    }
    if (d.printer) {
        clr_printer_end(d.printer);
        return;
    }
    for (int i = 0; i < shared.paths.count; i++)
        clr_names_add(context, &known, dot ? shared.paths.items[i] : last_part(shared.paths.items[i]));
    const char *guess = clr_near_miss(known, name);
    clr_fail(context, CLR_BAD_INPUT, "describe: unknown name '%s'; %s", name,
             guess ? clr_format(context, "did you mean '%s'?", guess)
                   : "`clrun list` names the components, and `clrun describe` alone gives every option");
}

void clr_describe_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    const clr_field formats = {.kind = CLR_FIELD_CHOICE, .default_text = "text", .choices = "text|markdown"};
    description d = {session, .format = clr_flag_value(session->context, line, CLR_FLAG_FORMAT, formats)
                                            ? CLR_AS_MARKDOWN
                                            : CLR_AS_TEXT};
    if (words.count > 0)
        describe_one(d, words.items[0]);
    else
        describe_all(d);
}
